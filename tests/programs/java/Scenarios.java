package planted;

import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntUnaryOperator;

/** Programs with planted answers. The first argument names one. */
public class Scenarios {
    interface Task {
        void run() throws Exception;
    }

    static volatile long sink;
    static volatile Object escaped;

    static Thread start(String name, Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** A counted loop without calls, in which compiled code has no safepoint. */
    static void spin(int turns) {
        long state = sink;
        for (int i = 0; i < turns; i++)
            state = (state ^ state >>> 29) * 0x9e3779b97f4a7c15L + i;
        sink = state;
    }

    static void large() {
        spin(600_000);
    }

    static void medium() {
        spin(300_000);
    }

    static void small() {
        spin(100_000);
    }

    static void shares(int rounds) {
        for (int i = 0; i < rounds; i++) {
            large();
            medium();
            small();
        }
    }

    static void recurse(int depth) {
        if (depth == 0)
            spin(100_000_000);
        else
            recurse(depth - 1);
    }

    static void readNoise() throws IOException {
        byte[] buffer = new byte[4 << 20];
        try (InputStream noise = new java.io.FileInputStream("/dev/urandom")) {
            for (int i = 0; i < 10; i++)
                noise.read(buffer);
        }
    }

    /** Each loader of this class has a copy of Plugin to itself. */
    static class Loader extends ClassLoader {
        Runnable plugin() throws Exception {
            byte[] code = Scenarios.class.getResourceAsStream("Scenarios$Plugin.class").readAllBytes();
            return (Runnable) defineClass(null, code, 0, code.length).getConstructor().newInstance();
        }
    }

    public static class Plugin implements Runnable {
        static long state;

        public void run() {
            for (int i = 0; i < 10_000_000; i++)
                state = state * 31 + i;
        }
    }

    static void unload() throws Exception {
        Loader loader = new Loader();
        var weak = new java.lang.ref.WeakReference<>(loader);
        loader.plugin().run();
        loader = null;
        while (weak.get() != null)
            System.gc();
    }

    static void callSmallMethods() {
        IntUnaryOperator[] steps = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7};
        int value = 0;
        for (int i = 0; i < 30_000_000; i++)
            value = steps[i & 3].applyAsInt(value);
        sink = value;
    }

    /** Where SHA-512 is an intrinsic it has no frame pointer, and its frame holds words with all bits set. */
    static void callIntrinsics() throws Exception {
        byte[] from = new byte[1 << 18], to = new byte[1 << 18];
        java.util.Arrays.fill(from, (byte) -1);
        var checksum = new java.util.zip.CRC32();
        var hash = java.security.MessageDigest.getInstance("SHA-512");
        // By rounds and not by time: only compiled code calls the routines, and a busy machine compiles late.
        for (int round = 0; round < 600; round++) {
            System.arraycopy(from, 0, to, 0, to.length);
            checksum.update(to);
            hash.update(to);
        }
    }

    static void brief() {
        shares(20);
    }

    static void cpu() throws Exception {
        start("a worker with a long name", () -> {
            shares(300);
            System.out.println(ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime());
        }).join();
        start("deep", () -> recurse(2000)).join();
        start("caller", Scenarios::callSmallMethods).join();
        start("intrinsics", Scenarios::callIntrinsics).join();
        start("kernel", Scenarios::readNoise).join();
        start("unloader", Scenarios::unload).join();
        start("unnamed", () -> Thread.currentThread().setName("renamed \ud83d\ude00")).join();
    }

    static class Ledger {}

    static final Ledger ledger = new Ledger();
    static final ReentrantLock lock = new ReentrantLock();

    static void enterMonitor() {
        synchronized (ledger) {
            sink++;
        }
    }

    static class Mailbox {}

    static final Mailbox mailbox = new Mailbox();

    static void retakeMonitor() throws InterruptedException {
        synchronized (mailbox) {
            mailbox.wait();
        }
    }

    static void takeLock() {
        lock.lock();
        lock.unlock();
    }

    static void readSocket() throws IOException {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
             Socket socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
            socket.getInputStream().read();
        }
    }

    static void awaitState(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state)
            Thread.sleep(1);
    }

    static void awaitCall(Thread thread, String pattern) throws InterruptedException {
        StackTraceElement[] stack;
        while ((stack = thread.getStackTrace()).length == 0 || !stack[0].getMethodName().matches(pattern))
            Thread.sleep(1);
    }

    /** A thread in each state. Three of them wait for locks for at least 300 ms. */
    static void states() throws Exception {
        awaitCall(start("reader", Scenarios::readSocket), "(socketR|r)ead0");
        awaitCall(start("selector", () -> Selector.open().select()), "wait");
        awaitState(start("sleeper", () -> Thread.sleep(1_000_000)), Thread.State.TIMED_WAITING);
        awaitState(start("idler", () -> new ArrayBlockingQueue<Object>(1).take()), Thread.State.WAITING);
        Thread blocked, parked, notified = start("notified", Scenarios::retakeMonitor);
        awaitState(notified, Thread.State.WAITING);
        lock.lock();
        synchronized (ledger) {
            awaitState(blocked = start("blocked", Scenarios::enterMonitor), Thread.State.BLOCKED);
            awaitState(parked = start("parked", Scenarios::takeLock), Thread.State.WAITING);
            synchronized (mailbox) {
                mailbox.notify();
                spin(20_000_000);
                Thread.sleep(300);
            }
        }
        lock.unlock();
        blocked.join();
        parked.join();
        notified.join();
        Runtime.getRuntime().halt(3);
    }

    /** 32 bytes, with compressed pointers. */
    static class Crumb {
        long first, second;
    }

    static final List<long[]> kept = new ArrayList<>();

    static void dropCrumbs() {
        for (int i = 0; i < 4_000_000; i++)
            escaped = new Crumb();
    }

    static void keepArrays() {
        for (int i = 0; i < 1000; i++)
            kept.add(new long[8190]); // 64 KiB
    }

    static void allocate() throws Exception {
        start("dropper", Scenarios::dropCrumbs).join();
        start("keeper", Scenarios::keepArrays).join();
        System.gc();
    }

    static void loadLevel() {
        spin(60_000_000);
    }

    static void waitForDisk() {
        LockSupport.parkNanos(100_000_000);
    }

    static void waitForLock() {
        start("holder", () -> {
            lock.lock();
            Thread.sleep(100);
            lock.unlock();
        });
        while (!lock.isLocked())
            Thread.yield();
        takeLock();
    }

    static void tick(int frame) throws Exception {
        Thread.sleep(2);
        if (frame == 10)
            loadLevel();
        if (frame == 25)
            start("collector's friend", System::gc).join();
        if (frame == 40)
            waitForDisk();
        if (frame == 45)
            waitForLock();
    }

    /** Each turn of its loop passes its first instruction. */
    static void drain(int items) {
        while (items-- > 0)
            spin(1000);
    }

    static void drainOften() {
        for (int i = 0; i < 20; i++)
            drain(5);
    }

    /** As Scala compiles an object: its callers mostly skip the method of this class. */
    static class Single {
        static void step() {
            Single$.step();
        }
    }

    static class Single$ {
        static void step() {
            Thread.yield();
        }
    }

    /** Makes twenty calls, on virtual threads where there are any. */
    static void stepOften() throws Exception {
        Thread[] threads = new Thread[10];
        Runnable steps = () -> {
            Single.step();
            Single$.step();
        };
        for (int i = 0; i < threads.length; i++)
            threads[i] = Runtime.version().feature() < 21 ? start("stepper", steps::run)
                : (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, steps);
        for (Thread thread : threads)
            thread.join();
    }

    static void fillHeap() {
        for (int i = 0; i < 100; i++)
            escaped = new long[200_000];
    }

    /** One frame allocates faster than a collector can trace the ballast. */
    static void outrunCollector() throws Exception {
        Object[] chain = null;
        for (int i = 0; i < 1_000_000; i++)
            chain = new Object[] {chain};
        for (int frame = 0; frame <= 20; frame++) {
            Single$.step();
            Thread.sleep(1);
            if (frame == 10)
                fillHeap();
        }
        escaped = chain;
    }

    /** One frame asks for a collection while another thread is far from a safepoint. */
    static void delaySafepoint() throws Exception {
        for (int i = 0; i < 300; i++)
            spin(1000);
        for (int frame = 0; frame <= 20; frame++) {
            if (frame == 10) {
                start("cruncher", () -> spin(150_000_000));
                Thread.sleep(20);
            }
            Single$.step();
            Thread.sleep(1);
            if (frame == 10)
                System.gc();
        }
    }

    static void frames() throws Exception {
        Object[] ballast = new Object[1_500_000];
        for (int i = 0; i < ballast.length; i++)
            ballast[i] = new Crumb();
        escaped = ballast;
        for (int frame = 0; frame <= 50; frame++)
            tick(frame);
    }

    /** Computes, allocates and contends until its input ends. */
    static void busy() throws Exception {
        for (int i = 0; i < 2; i++) {
            start("busy " + i, () -> {
                for (;; Thread.sleep(1)) {
                    lock.lock();
                    shares(1);
                    lock.unlock();
                    escaped = new long[100_000];
                }
            });
        }
        System.out.println("ready");
        System.in.read();
        System.out.println("done");
    }

    static void failAfter(long ms) throws Exception {
        Thread.sleep(ms);
        throw new IllegalStateException();
    }

    static void deadlock() throws Exception {
        Object first = new Ledger(), second = new Mailbox();
        synchronized (first) {
            Thread other = start("other side", () -> {
                synchronized (second) {
                    synchronized (first) {
                        spin(1);
                    }
                }
            });
            while (other.getState() != Thread.State.BLOCKED)
                Thread.yield();
            synchronized (second) {
                spin(1);
            }
        }
    }

    /** As Kotlin names an internal function. */
    public static void serve$main(int request) throws Exception {
        Thread.sleep(1);
        if (request < 0)
            failAfter(-request);
        if (request == 20)
            deadlock();
    }

    /** Exceptions leave a short and a long call, on threads that then idle. The last call never ends. */
    static void serveUntilDeadlock() throws Exception {
        CountDownLatch failed = new CountDownLatch(2);
        for (int ms : new int[] {1, 600}) {
            start("failing", () -> {
                try {
                    serve$main(-ms);
                } catch (IllegalStateException expected) {
                    failed.countDown();
                    Thread.sleep(Long.MAX_VALUE);
                }
            });
        }
        failed.await();
        for (int request = 0;; request++)
            serve$main(request);
    }

    static void crowded() throws Exception {
        for (int i = 0; i < 100; i++)
            start("idle " + i, () -> Thread.sleep(Long.MAX_VALUE));
        busy();
    }

    /** What jvm_library.c provides. */
    static class Native {
        static {
            System.load(System.getProperty("library"));
        }

        static native void markFrame();

        /** Returns whether the signal had its default action. */
        static native boolean handleUrgent();

        static native int urgentCount();

        static native void changeGroup();

        static native void useSmallSignalStack();

        static native boolean isSignalStackIntact();
    }

    static void afterwards() {
        spin(60_000_000);
    }

    static boolean hasPerfEvents() {
        for (java.io.File fd : new java.io.File("/proc/self/fd").listFiles())
            if (linksToPerfEvent(fd.toPath()))
                return true;
        return false;
    }

    static boolean linksToPerfEvent(java.nio.file.Path fd) {
        try {
            return java.nio.file.Files.readSymbolicLink(fd).toString().contains("perf_event");
        } catch (IOException closed) {
            return false;
        }
    }

    static void awaitPerfEvents(boolean areWanted) throws Exception {
        while (hasPerfEvents() != areWanted)
            Thread.sleep(1);
    }

    /** Prints whether SIGURG was free, and how many came while it computed. */
    static void handleUrgentFirst() throws Exception {
        shares(20);
        boolean wasFree = Native.handleUrgent();
        Native.changeGroup();
        Native.markFrame();
        afterwards();
        System.out.println(wasFree + " " + Native.urgentCount());
    }

    /** Starts to mark frames, and then takes SIGURG. Prints how many came once the agent had let go. */
    static void handleUrgentLate() throws Exception {
        loadLevel();
        Native.markFrame();
        awaitPerfEvents(true);
        Thread.sleep(50);
        shares(50);
        Native.handleUrgent();
        awaitPerfEvents(false);
        Thread.sleep(50);
        int before = Native.urgentCount();
        afterwards();
        System.out.println(Native.urgentCount() - before);
    }

    static void smallSignalStack() {
        Native.useSmallSignalStack();
        afterwards();
        System.out.println(Native.isSignalStackIntact());
    }

    /** Prints the CPU time of threads that each live for less than a tick. */
    static void shortThreads() throws Exception {
        var total = new java.util.concurrent.atomic.AtomicLong();
        var clock = ManagementFactory.getThreadMXBean();
        for (int i = 0; i < 400; i++) {
            start("short", () -> {
                long begin = clock.getCurrentThreadCpuTime();
                large();
                total.addAndGet(clock.getCurrentThreadCpuTime() - begin);
            }).join();
        }
        System.out.println(total);
    }

    public static void main(String[] arguments) throws Exception {
        // Not a wait with a timeout, which on a busy machine may be over before the thread has parked.
        CountDownLatch latch = new CountDownLatch(1);
        Thread waiter = Thread.currentThread();
        new Thread("opener") {
            public void run() {
                while (waiter.getState() != Thread.State.WAITING)
                    Thread.yield();
                latch.countDown();
            }
        }.start();
        latch.await();
        Scenarios.class.getDeclaredMethod(arguments[0]).invoke(null);
    }
}
