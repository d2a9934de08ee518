<?php
// DRAM traffic of each socket. Lines that lie far apart mean badly placed memory.

require_once __DIR__ . '/perfgauge_graph.php';

function graph_perf_sockets_report(&$options)
{
    $graph = new PerfgaugeGraph($options, 'Socket traffic', 'DRAM bytes/sec');
    foreach ($graph->numbers('mem_bytes_per_sec_socket%d', 0) as $socket) {
        $graph->line($graph->total("mem_bytes_per_sec_socket$socket"), "Socket $socket",
                     $graph::PALETTE[$socket % count($graph::PALETTE)]);
    }
    $graph->finish('No memory counters by socket');
}
