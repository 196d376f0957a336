/** Three methods that take 60, 30 and 10 % of the time, under 20 calls. Prints the nanoseconds of its rounds. */
public class Shares {
    static volatile long sink;

    /** Compiled code has no safepoint in such a loop. */
    static void spin(int turns) {
        long state = sink;
        for (int i = 0; i < turns; i++)
            state = (state ^ state >>> 29) * 0x9e3779b97f4a7c15L + i;
        sink = state;
    }

    static void large() {
        spin(6_000);
    }

    static void medium() {
        spin(3_000);
    }

    static void small() {
        spin(1_000);
    }

    static void descend(int depth, int rounds) {
        if (depth > 0) {
            descend(depth - 1, rounds);
            return;
        }
        for (int i = 0; i < rounds; i++) {
            large();
            medium();
            small();
        }
    }

    static void round() {
        descend(20, 100);
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 200; i++)
            round();
        long start = System.nanoTime();
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--)
            round();
        System.out.println(System.nanoTime() - start);
    }
}
