<?php
// Events that the kernel counts, on hosts with no PMU too.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_kernel_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Kernel events', 'per window');
    $graph->line($graph->total('page_faults'), 'Page faults', $graph::BLUE);
    $graph->line($graph->total('context_switches'), 'Switches', $graph::ORANGE);
    $graph->line($graph->total('cpu_migrations'), 'Migrations', $graph::GREEN);
    $graph->line($graph->total('major_faults'), 'Major faults', $graph::RED);
    $graph->finish('No kernel counters');
}
