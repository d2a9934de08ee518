// Pool CONNECTIONS [KIND]: a service whose 8 workers share a pool of connections, beside 40 threads
// that have no work. KIND is how the pool makes them wait: semaphore, queue, notify or monitor.
package shop;

import java.util.Timer;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadPoolExecutor;

public class Pool {
    static final int WORKERS = 8, IDLE = 40, QUERY_MS = 5;

    final String kind;
    final Semaphore permits;
    final BlockingQueue<Object> queue;
    int free;

    Pool(int size, String kind) {
        this.kind = kind;
        permits = new Semaphore(size, true);
        queue = new ArrayBlockingQueue<>(size, true);
        for (free = 0; free < size; free++)
            queue.add(this);
    }

    void borrow() throws InterruptedException {
        if (kind.equals("semaphore")) {
            permits.acquire();
        } else if (kind.equals("queue")) {
            queue.take();
        } else {
            synchronized (this) {
                while (free == 0)
                    wait();
                free--;
            }
        }
    }

    void giveBack() {
        if (kind.equals("semaphore")) {
            permits.release();
        } else if (kind.equals("queue")) {
            queue.add(this);
        } else {
            synchronized (this) {
                free++;
                notify();
            }
        }
    }

    static void query() throws InterruptedException {
        Thread.sleep(QUERY_MS);
    }

    void handle() throws InterruptedException {
        if (kind.equals("monitor")) {
            synchronized (this) {
                query();
            }
            return;
        }
        borrow();
        query();
        giveBack();
    }

    public static void main(String[] arguments) throws InterruptedException {
        Pool pool = new Pool(Integer.parseInt(arguments[0]),
                             arguments.length > 1 ? arguments[1] : "semaphore");
        ((ThreadPoolExecutor) Executors.newFixedThreadPool(IDLE - 1)).prestartAllCoreThreads();
        new Timer();
        ExecutorService workers = Executors.newFixedThreadPool(WORKERS);
        for (int i = 0; i < WORKERS; i++)
            workers.submit(() -> {
                while (true)
                    pool.handle();
            });
        System.out.println("ready");
        Thread.currentThread().join();
    }
}
