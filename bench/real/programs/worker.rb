# A Ruby loop that plants three hitches in turn. Frames come from its calls of sleep.
require "digest"
require "zlib"

TEXT = File.binread("big.txt")
PACKED = Zlib::Deflate.deflate(TEXT, 1)
JOBS = Array.new(1_200_000) { |id| [id] }

def now_ns = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

def for_a_while
  stop_ns = now_ns + 45_000_000
  yield while now_ns < stop_ns
end

def sweep_jobs = for_a_while { GC.start }
def sign_upload = for_a_while { Digest::SHA512.digest(TEXT) }
def read_archive = for_a_while { Zlib::Inflate.inflate(PACKED).clear }

File.open("truth.txt", "a") do |truth|
  (-20...90).each do |frame|
    sleep 0.016
    next if frame.negative? || frame % 10 != 0

    plant = %i[sweep_jobs sign_upload read_archive][frame / 10 % 3]
    start_ns = now_ns
    send(plant)
    truth.puts "#{plant} #{start_ns} #{now_ns}"
  end
end
