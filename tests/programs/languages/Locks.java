import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/** Each scene says "ready" just before it gets stuck. */
public class Locks {
    static final Phaser both = new Phaser(2);

    static void transfer(Object first, Object second) {
        synchronized (first) {
            if (both.arriveAndAwaitAdvance() > 0 && Thread.currentThread().getName().equals("main"))
                System.out.println("ready");
            synchronized (second) { System.out.println("through"); }
        }
    }

    static void exchange(ReentrantLock first, ReentrantLock second) {
        first.lock();
        both.arriveAndAwaitAdvance();
        if (Thread.currentThread().getName().equals("main")) System.out.println("ready");
        second.lock();
    }

    static void listen() throws Exception {
        System.out.println("ready");
        System.out.println("got " + (char) System.in.read());
    }

    public static void main(String[] args) throws Exception {
        ReentrantLock a = new ReentrantLock(), b = new ReentrantLock();
        if (args[0].equals("monitors")) {
            new Thread(() -> transfer(a, b), "other").start();
            transfer(b, a);
        } else if (args[0].equals("locks")) {
            new Thread(() -> exchange(a, b), "other").start();
            exchange(b, a);
        } else {
            listen();
        }
    }
}
