<?php
// The agent's resident memory. For many hosts, the mean.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_agent_memory_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Agent memory', 'bytes');
    $graph->stack($graph->mean('agent_rss_bytes'), $graph->wording('Resident', 'Mean of hosts'),
                  $graph::PURPLE);
    $graph->finish('No figures from the agent');
}
