// Service SECONDS [PAUSE_MS]: a pool of two threads answers made-up requests with regular
// expressions, streams and a cache, and so leaves work for the collector. Each rests for PAUSE_MS
// after every 20 requests.
package com.example.service;

import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

public class Service {
    static final Pattern REQUEST = Pattern.compile("GET /(\\w+)/(\\d+)\\?(.*)");
    static final Map<Integer, Map<String, String>> CACHE = new ConcurrentHashMap<>();

    static Map<String, String> parse(String query) {
        return Arrays.stream(query.split("&")).map(pair -> pair.split("="))
            .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1], (a, b) -> b, TreeMap::new));
    }

    static String answer(String request) {
        Matcher parts = REQUEST.matcher(request);
        if (!parts.matches())
            throw new IllegalArgumentException(request);
        Map<String, String> fields = parse(parts.group(3));
        CACHE.put(Integer.valueOf(parts.group(2)), fields);
        return String.format("200 %s %s", parts.group(1), fields);
    }

    static void serve(long end, long pauseMs) {
        while (System.nanoTime() < end) {
            for (int i = 0; i < 20; i++) {
                int id = ThreadLocalRandom.current().nextInt(30_000);
                answer("GET /orders/" + id + "?user=u" + id % 97 + "&page=" + i + "&sort=date");
            }
            LockSupport.parkNanos(pauseMs * 1_000_000);
        }
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        long pauseMs = arguments.length > 1 ? Long.parseLong(arguments[1]) : 0;
        ExecutorService pool = Executors.newFixedThreadPool(2);
        for (int i = 0; i < 2; i++)
            pool.execute(() -> serve(end, pauseMs));
        pool.shutdown();
        System.out.println("ready");
    }
}
