<?php
// Open findings. The host's page has the worst of them in words.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_regressions_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Regressions', 'findings');
    $graph->plainNumbers(1);
    $options['upper-limit'] = '2';
    $graph->stack($graph->total('regressions'), 'Open', $graph::RED);
    $graph->finish('No figures from alerts');
}
