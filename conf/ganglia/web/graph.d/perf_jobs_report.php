<?php
// How the CPUs were shared. A slot holds another job on each host, so a cluster has their sum.

require_once __DIR__ . '/perfgauge_graph.php';
require_once __DIR__ . '/perfgauge_names.php';

function graph_perf_jobs_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Jobs', 'cores');
    $graph->plainNumbers(2);
    $slots = array();
    $holders = array();
    foreach ($graph->numbers('job%d_cores', 1) as $slot) {
        $slots[$slot] = $graph->total("job{$slot}_cores");
        $holders["Slot $slot"] = array("job{$slot}_id", "job{$slot}_cores");
    }
    if ($graph->isHost()) {
        foreach ($slots as $slot => $cores) {
            $color = $graph::PALETTE[($slot - 1) % count($graph::PALETTE)];
            $graph->stack($cores, "Slot $slot", $color);
        }
    } else {
        $graph->stack($graph->add($slots), 'Jobs in slots', $graph::BLUE);
    }
    $graph->stack($graph->total('jobs_other_cores'), 'Other jobs', $graph::LIGHT_BLUE);
    $graph->stack($graph->total('jobs_system_cores'), 'In no job', $graph::PALE);
    $graph->stack($graph->total('jobs_unattributed_cores'), 'Unattributed', $graph::GREY);
    perfgauge_note_holders($graph, $options, $holders, '%6.2f cores');
    $graph->finish('No job counts');
}
