import java.lang.management.ManagementFactory;
import java.util.Scanner;
import java.util.concurrent.locks.LockSupport;

/**
 * Allocates known shares of bytes: 50% as Alloc$Point in points(), 30% as long[] in rows(), and 20%
 * as byte[] of 4 MB in giants(). After each line on its input, "ROUNDS [THREADS [MS]]", it runs that many
 * rounds of 20 MB on each of that many new threads, and prints the JVM's own count of their bytes.
 * A thread rests for MS milliseconds after each round.
 * With arguments it takes those for the one line.
 */
public class Alloc {
    static final int ROUND_BYTES = 20 << 20;

    /** 32 bytes, with a header of 8 or of 12. */
    static final class Point {
        long x, y;
        int z;
    }

    static volatile Object sink;
    static long bytes, cpuNanos;

    static void points(int count) {
        for (int i = 0; i < count; i++)
            sink = new Point();
    }

    static void rows(int count) {
        for (int i = 0; i < count; i++)
            sink = new long[126];
    }

    static void giants() {
        sink = new byte[ROUND_BYTES / 5];
    }

    static void work(int rounds, long restMs) {
        var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        var random = new java.util.SplittableRandom(rounds);
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int round = 0; round < rounds; round++) {
            // In pieces of 64 KB and no fixed order, lest the pattern beat against the buffers.
            for (int piece = 0; piece < 256; piece++)
                if (random.nextInt(8) < 5)
                    points(2048);
                else
                    rows(64);
            giants();
            LockSupport.parkNanos(restMs * 1_000_000);
        }
        synchronized (Alloc.class) {
            bytes += threads.getCurrentThreadAllocatedBytes() - before;
            cpuNanos += threads.getCurrentThreadCpuTime();
        }
    }

    static void run(String[] words) throws InterruptedException {
        int rounds = Integer.parseInt(words[0]);
        long restMs = words.length > 2 ? Long.parseLong(words[2]) : 0;
        Thread[] workers = new Thread[words.length > 1 ? Integer.parseInt(words[1]) : 1];
        bytes = cpuNanos = 0;
        for (int i = 0; i < workers.length; i++)
            (workers[i] = new Thread(() -> work(rounds, restMs))).start();
        for (Thread worker : workers)
            worker.join();
        System.out.println("allocated " + bytes + " in " + cpuNanos + " ns of CPU");
    }

    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length > 0) {
            run(arguments);
            return;
        }
        ManagementFactory.getThreadMXBean();
        System.out.println("ready");
        for (Scanner input = new Scanner(System.in); input.hasNextLine();)
            run(input.nextLine().split(" "));
    }
}
