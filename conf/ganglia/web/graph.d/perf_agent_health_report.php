<?php
// How far the other reports can be trusted. For many hosts, the means.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_agent_health_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Agent health', '%');
    $options['vertical-label'] = $graph->wording('%', '%, mean of hosts');
    $graph->plainNumbers(1);
    $options['upper-limit'] = '105';
    $graph->stack($graph->compute('%s,100,*', $graph->mean('agent_up')), 'Up', 'BFE3C8');
    $graph->line($graph->mean('agent_coverage_pct'), 'Coverage', $graph::BLUE);
    $graph->line($graph->mean('agent_lost_pct'), 'Samples lost', $graph::RED);
    $graph->finish('No figures from the agent');
}
