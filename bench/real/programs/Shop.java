import java.io.FileWriter;
import java.io.PrintWriter;
import java.util.concurrent.Semaphore;

/** A Java loop that plants three hitches in turn. */
public class Shop {
    static final Object stock = new Object();
    static final Semaphore wanted = new Semaphore(0), taken = new Semaphore(0);
    static final int[][] orders = new int[1500000][1];
    static volatile long sink;

    static void priceBasket() {
        for (long end = System.nanoTime() + 50_000_000; System.nanoTime() < end;)
            for (int i = 0; i < 20000; i++) sink += i;
    }

    static void dropCaches() {
        System.gc();
    }

    static void countShelves() {
        for (long end = System.nanoTime() + 50_000_000; System.nanoTime() < end;)
            for (int i = 0; i < 20000; i++) sink -= i;
    }

    static void audit() {
        while (true) {
            wanted.acquireUninterruptibly();
            synchronized (stock) {
                taken.release();
                countShelves();
            }
        }
    }

    static void reserveItem() {
        wanted.release();
        taken.acquireUninterruptibly();
        synchronized (stock) {
            sink++;
        }
    }

    static void tick() throws InterruptedException {
        Thread.sleep(16);
    }

    public static void main(String[] arguments) throws Exception {
        Thread auditor = new Thread(Shop::audit, "auditor");
        auditor.setDaemon(true);
        auditor.start();
        String[] names = {"priceBasket", "dropCaches", "reserveItem"};
        Runnable[] plants = {Shop::priceBasket, Shop::dropCaches, Shop::reserveItem};
        try (PrintWriter truth = new PrintWriter(new FileWriter("truth.txt", true))) {
            for (int frame = -20; frame < 90; frame++) {
                tick();
                if (frame < 0 || frame % 10 != 0) continue;
                long start = System.nanoTime();
                plants[frame / 10 % 3].run();
                long end = System.nanoTime();
                truth.println(String.join(" ", names[frame / 10 % 3], Long.toString(start), Long.toString(end)));
            }
        }
    }
}
