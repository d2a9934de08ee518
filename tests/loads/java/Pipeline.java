// Pipeline SECONDS: three stages on one thread. The middle one, Score, takes about 80% of
// the time, and is small enough for the JIT to inline it into Pipeline.batch. Each stage loops until
// its data says so. With -Dcounted=true its turns are fixed, and the JIT needs no safepoint.
package com.example.pipeline;

final class Parse {
    static long apply(long value) {
        for (int i = 0; Pipeline.isCounted ? i < 16 : i == 0 || value >>> 60 != 0; i++)
            value = value * 6364136223846793005L + 1 + (value >>> 63);
        return value;
    }
}

final class Score {
    static long apply(long value) {
        for (int i = 0; Pipeline.isCounted ? i < 256 : i == 0 || value >>> 56 != 0; i++)
            value = value * 2862933555777941757L + 3 + (value >>> 63);
        return value;
    }
}

final class Emit {
    static long apply(long value) {
        for (int i = 0; Pipeline.isCounted ? i < 32 : i == 0 || value >>> 59 != 0; i++)
            value = value * 3202034522624059733L + 5 + (value >>> 63);
        return value;
    }
}

public class Pipeline {
    static final boolean isCounted = Boolean.getBoolean("counted");
    static volatile long result = 1;

    static long batch(long value, int records) {
        for (int i = 0; i < records; i++)
            value = Emit.apply(Score.apply(Parse.apply(value + i)));
        return value;
    }

    static void runFor(double seconds) {
        long end = System.nanoTime() + (long) (seconds * 1e9);
        while (System.nanoTime() < end)
            result = batch(result + end, 200);
    }

    public static void main(String[] arguments) {
        runFor(0.3);
        System.out.println("ready");
        runFor(Double.parseDouble(arguments[0]));
    }
}
