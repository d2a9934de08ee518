<?php
// Last-level misses per 1000 instructions. For many hosts, it is the ratio of the two sums.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_cache_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Cache misses', 'per 1000 instr.');
    $graph->plainNumbers(2);
    if ($graph->isHost()) {
        $graph->line($graph->total('llc_mpki'), 'Last level', $graph::PURPLE);
    } else {
        $graph->line($graph->ratioOfSums('llc_misses', 'instructions', 1000), 'All hosts',
                     $graph::PURPLE);
        $graph->line($graph->mean('llc_mpki'), 'Mean of hosts', $graph::GREY, 1);
    }
    $graph->finish('No last-level cache counters');
}
