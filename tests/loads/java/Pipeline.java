// Pipeline SECONDS: three stages on one thread. The middle one, Score, takes most of the time, and
// is small enough for the JIT to inline it into Pipeline.batch.
package com.example.pipeline;

final class Parse {
    static long apply(long value) {
        for (int i = 0; i < 6; i++)
            value = value * 6364136223846793005L + (value >>> 29);
        return value;
    }
}

final class Score {
    static long apply(long value) {
        for (int i = 0; i < 90; i++)
            value = value * 2862933555777941757L + (value >>> 31);
        return value;
    }
}

final class Emit {
    static long apply(long value) {
        for (int i = 0; i < 12; i++)
            value = value * 3202034522624059733L + (value >>> 27);
        return value;
    }
}

public class Pipeline {
    static volatile long result = 1;

    static long batch(long value, int records) {
        for (int i = 0; i < records; i++)
            value = Emit.apply(Score.apply(Parse.apply(value + i)));
        return value;
    }

    static void runFor(double seconds) {
        long end = System.nanoTime() + (long) (seconds * 1e9);
        while (System.nanoTime() < end)
            result = batch(result, 200);
    }

    public static void main(String[] arguments) {
        runFor(0.3);
        System.out.println("ready");
        runFor(Double.parseDouble(arguments[0]));
    }
}
