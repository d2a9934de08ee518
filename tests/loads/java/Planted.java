// Planted SECONDS [LIBRARY]: spins in main > run > outer > a lambda > Inner.middle > leaf. With the
// JNI library of test_java.py, middle calls that instead, and it calls the kernel and then leaf.
package com.example.planted;

import java.util.function.LongUnaryOperator;

public class Planted {
    static volatile long result = 1;
    static boolean isNative;

    static native long descend(long value);

    static long leaf(long value) {
        // The JIT cannot count this loop's turns, so it keeps a safepoint there.
        do
            value = value * 6364136223846793005L + 1442695040888963407L;
        while (value >>> 53 != 0);
        return value;
    }

    static final class Inner {
        static long middle(long value) {
            return (isNative ? descend(value) : leaf(value)) + 1;
        }
    }

    static final LongUnaryOperator STEP = value -> Inner.middle(value) + 1;

    static long outer(long value) {
        return STEP.applyAsLong(value) + 1;
    }

    static void run(double seconds) {
        long end = System.nanoTime() + (long) (seconds * 1e9);
        for (long turn = 0; System.nanoTime() < end; turn++)
            result = outer(turn);
    }

    public static void main(String[] arguments) {
        isNative = arguments.length > 1;
        if (isNative)
            System.load(arguments[1]);
        run(0.2);
        System.out.println("ready");
        run(Double.parseDouble(arguments[0]));
    }
}
