// Generations SECONDS: loads, runs, deoptimises and unloads one copy of Gen00000 after another, each
// with its own number in place of 00000. The copies are of one size, so each takes the place of an
// earlier one, in the code cache and in the metaspace. The callers `zero` and `one` spell the number
// of the copy that runs, from its lowest bit, so a name from another time shows in the stack itself.
package com.example.generations;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.LongConsumer;

public class Generations {
    static final int BITS = 12;
    static final int[] LIVES_MS = {10, 25, 10, 60, 10, 25, 250};

    public static final class Gen00000 implements LongConsumer {
        static volatile long result;

        static long leaf00000(long value, int phase) {
            do
                value = value * 6364136223846793005L + 1442695040888963407L;
            while (value >>> 57 != 0);
            // Compiled code has not seen the later phases, and is thrown away when they come.
            return phase == 0 ? value : phase == 1 ? value / 3 : value % 7;
        }

        static long middle00000(long value, int phase) {
            return leaf00000(value, phase) + 1;
        }

        @Override
        public void accept(long lifeNs) {
            long start = System.nanoTime();
            for (long age = 0; age < lifeNs; age = System.nanoTime() - start)
                result = middle00000(age, (int) (3 * age / lifeNs));
        }
    }

    static final class Loader extends ClassLoader {
        LongConsumer copy(String template, int number) throws ReflectiveOperationException {
            String digits = Integer.toString(100_000 + number).substring(1);
            byte[] bytes = template.replace("00000", digits).getBytes(StandardCharsets.ISO_8859_1);
            return (LongConsumer) defineClass(null, bytes, 0, bytes.length).getConstructor()
                .newInstance();
        }
    }

    static void zero(int bits, int left, LongConsumer copy, long lifeNs) {
        spell(bits, left, copy, lifeNs);
    }

    static void one(int bits, int left, LongConsumer copy, long lifeNs) {
        spell(bits, left, copy, lifeNs);
    }

    static void spell(int bits, int left, LongConsumer copy, long lifeNs) {
        if (left == 0)
            copy.accept(lifeNs);
        else if (bits % 2 == 0)
            zero(bits / 2, left - 1, copy, lifeNs);
        else
            one(bits / 2, left - 1, copy, lifeNs);
    }

    static String template() throws IOException {
        try (InputStream file = Generations.class.getResourceAsStream("Generations$Gen00000.class")) {
            return new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
    }

    public static void main(String[] arguments) throws Exception {
        String template = template();
        System.out.println("ready");
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        for (int number = 1; number < 1 << BITS && System.nanoTime() < end; number++) {
            long lifeNs = LIVES_MS[number % LIVES_MS.length] * 1_000_000L;
            spell(number, BITS, new Loader().copy(template, number), lifeNs);
            System.gc();
        }
    }
}
