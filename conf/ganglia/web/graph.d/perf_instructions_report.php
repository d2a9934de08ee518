<?php
// The counts behind IPC.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_instructions_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Instructions', 'per window');
    $graph->stack($graph->total('instructions'), 'Instructions', $graph::LIGHT_BLUE);
    $graph->line($graph->total('cycles'), 'Cycles', $graph::ORANGE);
    $graph->finish('No cycle and instruction counters');
}
