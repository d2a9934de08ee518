<?php
// The agent's CPU time. For many hosts, the mean.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_agent_cpu_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Agent CPU', '% of one core');
    $graph->plainNumbers(2);
    $graph->stack($graph->mean('agent_cpu_pct'), $graph->wording('CPU', 'Mean of hosts'),
                  $graph::GREEN);
    $graph->finish('No figures from the agent');
}
