# A Tcl loop that plants three hitches in turn. Frames come from its calls of Tcl_Sleep.
set file [open big.txt rb]
set text [read $file]

proc ask_weather {} {
    set server [socket 127.0.0.1 [lindex $::argv 0]]
    puts $server today
    flush $server
    gets $server
    close $server
}

proc cool_down {} {
    exec sleep 0.06
}

proc archive_text {} {
    zlib deflate $::text 9
}

set truth [open truth.txt a]
for {set frame -20} {$frame < 90} {incr frame} {
    after 16
    if {$frame >= 0 && $frame % 10 == 0} {
        set plant [lindex {ask_weather cool_down archive_text} [expr {$frame / 10 % 3}]]
        set start [clock microseconds]
        $plant
        puts $truth "$plant ${start}000 [clock microseconds]000"
    }
}
close $truth
