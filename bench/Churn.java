import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;

/** Computes, allocates, contends, starts threads and unloads classes until its input ends. */
public class Churn {
    static final ReentrantLock lock = new ReentrantLock();
    static final Map<Integer, String> table = new HashMap<>();

    public static class Job implements Runnable {
        public void run() {
            StringBuilder text = new StringBuilder();
            for (int i = 0; i < 20_000; i++)
                text.append(i);
        }
    }

    static class Loader extends ClassLoader {
        Runnable job(byte[] code) throws ReflectiveOperationException {
            return (Runnable) defineClass(null, code, 0, code.length).getConstructor().newInstance();
        }
    }

    static void contend() {
        for (int i = 0;; i++) {
            lock.lock();
            String text = "item " + i;
            lock.unlock();
            synchronized (table) {
                table.put(i % 50_000, text);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 2; i++) {
            Thread thread = new Thread(Churn::contend);
            thread.setDaemon(true);
            thread.start();
        }
        byte[] code = Churn.class.getResourceAsStream("Churn$Job.class").readAllBytes();
        System.out.println("ready");
        for (int i = 1; System.in.available() == 0; i++) {
            Thread thread = new Thread(new Loader().job(code));
            thread.start();
            thread.join();
            if (i % 100 == 0)
                System.gc();
        }
        System.out.println("done");
    }
}
