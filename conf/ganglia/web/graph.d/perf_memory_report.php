<?php
// DRAM traffic, and that of a bus which the site counts as bus_bytes_per_sec.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_memory_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Memory traffic', 'bytes/sec');
    $graph->stack($graph->total('mem_read_bytes_per_sec'), 'Reads', $graph::LIGHT_BLUE);
    $graph->stack($graph->total('mem_write_bytes_per_sec'), 'Writes', $graph::ORANGE);
    $graph->line($graph->total('mem_bytes_per_sec'), 'All DRAM', $graph::DARK, 1);
    $graph->line($graph->total('bus_bytes_per_sec'), 'Bus', $graph::GREEN);
    $graph->finish('No memory or bus counters');
}
