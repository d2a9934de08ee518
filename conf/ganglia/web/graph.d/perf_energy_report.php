<?php
// Power of the CPU packages and the memory.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_energy_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Power', 'watts');
    $graph->stack($graph->total('package_watts'), 'CPU packages', $graph::ORANGE);
    $graph->stack($graph->total('dram_watts'), 'DRAM', $graph::BLUE);
    $graph->finish('No energy counters');
}
