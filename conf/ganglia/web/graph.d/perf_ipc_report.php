<?php
// Instructions per cycle. For many hosts, that is all instructions over all cycles.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_ipc_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'IPC', 'instr./cycle');
    $graph->plainNumbers(2);
    if ($graph->isHost()) {
        $graph->line($graph->total('ipc'), 'IPC', $graph::BLUE);
    } else {
        $graph->line($graph->ratioOfSums('instructions', 'cycles'), 'All hosts', $graph::BLUE);
        $graph->line($graph->mean('ipc'), 'Mean of hosts', $graph::GREY, 1);
    }
    $graph->finish('No cycle and instruction counters');
}
