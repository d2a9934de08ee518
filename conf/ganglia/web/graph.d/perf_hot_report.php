<?php
// The shares of the hottest functions, by rank. For many hosts, the mean share of each rank.

require_once __DIR__ . '/perfgauge_graph.php';
require_once __DIR__ . '/perfgauge_names.php';

function graph_perf_hot_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Hot functions', '% of samples');
    $graph->plainNumbers(1);
    $options['upper-limit'] = '100';
    $shades = array('B5332E', 'E06A2B', 'F0A23A', 'F5CB66', 'F3E3A6');
    $holders = array();
    foreach ($graph->numbers('hot%d_pct', 1) as $rank) {
        $graph->stack($graph->mean("hot{$rank}_pct"),
                      $graph->wording("Rank $rank", "Mean rank $rank"),
                      $shades[($rank - 1) % count($shades)]);
        $holders["Rank $rank"] = array("hot{$rank}_frame", "hot{$rank}_pct");
    }
    perfgauge_note_holders($graph, $options, $holders, '%5.1f%%');
    $graph->finish('No profile');
}
