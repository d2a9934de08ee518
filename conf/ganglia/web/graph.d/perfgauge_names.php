<?php
// Who holds a host's job slots and hot ranks at this moment. RRDs keep no text, so gmetad is asked.

const PERFGAUGE_TIMEOUT_SEC = 2;
const PERFGAUGE_MAX_XML_BYTES = 4194304;

function perfgauge_host_xml()
{
    global $conf, $user, $raw_host;
    $gmetad = @fsockopen($conf['ganglia_ip'], $conf['ganglia_port'], $code, $message,
                         PERFGAUGE_TIMEOUT_SEC);
    if (!$gmetad) {
        return '';
    }
    stream_set_timeout($gmetad, PERFGAUGE_TIMEOUT_SEC);
    fwrite($gmetad, "/{$user['clustername']}/$raw_host\n");
    $xml = (string) stream_get_contents($gmetad, PERFGAUGE_MAX_XML_BYTES);
    fclose($gmetad);
    // To a path that it does not know, gmetad may answer with other hosts.
    $host = preg_quote($raw_host, '~');
    return preg_match("~<HOST NAME=\"$host\"~i", $xml) && substr_count($xml, '<HOST ') == 1
        ? $xml : '';
}

// Returns name => value. No XML parser: one "<" in any tool's metric would make it fail.
function perfgauge_current_values()
{
    preg_match_all('/<METRIC NAME="perf_(\w+)" VAL="([^"]*)"/', perfgauge_host_xml(), $found);
    return array_combine($found[1], $found[2]);
}

// Lists the holders below the legend and never in it: a colour has had other holders before.
// $rows is label => array(the metric of the name, the metric of the number).
function perfgauge_note_holders($graph, $options, $rows, $numberFormat)
{
    $endsNow = $options['end'] === 'now';
    if (!$rows || !$graph->isHost() || !$endsNow || $GLOBALS['size'] == 'small') {
        return;
    }
    $values = perfgauge_current_values();
    $lines = array();
    foreach ($rows as $label => list($name, $number)) {
        if (isset($values[$name], $values[$number]) && $values[$name] != '(none)') {
            $lines[] = sprintf("  %s $numberFormat  %s", $label, $values[$number], $values[$name]);
        }
    }
    if ($lines) {
        $graph->note('In the latest window only:');
        array_map(array($graph, 'note'), $lines);
    }
}
