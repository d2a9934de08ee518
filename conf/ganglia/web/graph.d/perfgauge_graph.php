<?php
// Builds the rrdtool arguments of a perfgauge report, for a host, a cluster or a grid.
//
// A value is the name of an rrdtool variable, or null if its RRD does not exist. Every method takes
// null and leaves out what would rest on it, so a report need not ask what a host can measure.

class PerfgaugeGraph
{
    const BLUE = '2F6DB5';
    const LIGHT_BLUE = '9DBFE6';
    const ORANGE = 'E8862B';
    const GREEN = '3D9C57';
    const PURPLE = '8E62B8';
    const RED = 'CC3B3B';
    const DARK = '333333';
    const GREY = '9A9A9A';
    const PALE = 'D4D7DB';
    const PALETTE = array(self::BLUE, self::ORANGE, self::GREEN, self::PURPLE,
                          '35AEB8', 'D9B526', 'D96BA6', '8C6343');
    const NARROW_PIXELS = 400;

    private $options;
    private $format = '%6.1lf%s';
    private $definitions = array();
    private $series = array();
    private $notes = array();
    private $missing = array();

    // $options is graph.php's $rrdtool_graph, which finish() completes.
    public function __construct(&$options, $title, $units)
    {
        $this->options = &$options;
        $options['title'] = $title;
        $options['vertical-label'] = $units;
        $options['lower-limit'] = '0';
    }

    public function isHost()
    {
        return $GLOBALS['context'] == 'host';
    }

    // Picks the words for a host's graph or for that of many.
    public function wording($ofHost, $ofMany)
    {
        return $this->isHost() ? $ofHost : $ofMany;
    }

    // The numbers for which a metric such as "job%d_cores" has an RRD.
    public function numbers($format, $first)
    {
        $numbers = array();
        for ($number = $first; $this->path(sprintf($format, $number)); $number++) {
            $numbers[] = $number;
        }
        return $numbers;
    }

    // A host's value, or the sum of the hosts. Where no host had one, gmetad stores a false 0.
    public function total($metric)
    {
        $sum = $this->read($metric, 'sum');
        return $this->isHost() ? $sum
            : $this->compute('%s,0,GT,%s,UNKN,IF', $this->read($metric, 'num'), $sum);
    }

    // A host's value, or the mean of the hosts that have one.
    public function mean($metric)
    {
        $total = $this->total($metric);
        return $this->isHost() ? $total
            : $this->compute('%s,%s,/', $total, $this->read($metric, 'num'));
    }

    // One sum over another. It is unknown where over 1% more hosts are behind one of them.
    public function ratioOfSums($above, $below, $factor = 1)
    {
        $hosts = $this->compute('%s,%s,/', $this->read($above, 'num'), $this->read($below, 'num'));
        return $this->compute(
            '%1$s,0.99,1.01,LIMIT,UN,UNKN,%3$s,0,GT,%2$s,%3$s,/,%4$s,*,UNKN,IF,IF',
            $hosts, $this->total($above), $this->total($below), $factor);
    }

    // The sum of those values that are known.
    public function add($values)
    {
        $values = array_values(array_filter($values));
        return $values ? $this->compute(
            implode(',', $values) . str_repeat(',ADDNAN', count($values) - 1)) : null;
    }

    // An RPN expression, with the values put in as by sprintf.
    public function compute($format, ...$values)
    {
        return in_array(null, $values, true) ? null
            : $this->define('CDEF', vsprintf($format, $values));
    }

    public function stack($value, $label, $color)
    {
        $this->draw('AREA', $value, $label, $color);
    }

    public function line($value, $label, $color, $width = 2)
    {
        $this->draw("LINE$width", $value, $label, $color);
    }

    // A line below the legend. Any text is safe here.
    public function note($text)
    {
        $room = $this->isNarrow() ? 62 : (int) ($this->options['width'] / 6.5);
        $text = preg_replace('/[^ -~]|[\\\\\'"`]/', '?', $text);
        $text = strlen($text) > $room ? substr($text, 0, $room - 3) . '...' : $text;
        $this->notes[] = 'COMMENT:' . self::quote("$text\\l");
    }

    // Keeps the axis and the legend free of prefixes, lest 0.15 cores read "150 m".
    public function plainNumbers($decimals)
    {
        $this->options['units-exponent'] = '0';
        $this->format = "%7.{$decimals}lf";
    }

    // $absent is shown if there is nothing to draw.
    public function finish($absent)
    {
        if ($this->lacksSums()) {
            $absent = 'No sums';
            $this->note('gmetad leaves out sums: see its unsummarized_metrics');
        }
        $words = $this->series ? $this->drawing() : $this->blank($absent);
        // graph.php's exports take the words up to the last space.
        $this->options['series'] =
            implode(' ', array_merge($this->definitions, $words, $this->notes)) . ' ';
        if ($this->isNarrow()) {
            $this->options['extras'] = '--font LEGEND:7';
        }
        $this->options['height'] += $GLOBALS['size'] == 'medium' ? 28 : 0;
    }

    private function isNarrow()
    {
        return $this->options['width'] <= self::NARROW_PIXELS;
    }

    // For rrdtool, which splits at colons, and for the shell that graph.php starts it with.
    private static function quote($text)
    {
        return "'" . strtr($text, array(':' => '\\:', "'" => "'\\''")) . "'";
    }

    private function path($metric)
    {
        $path = isset($GLOBALS['rrd_dir']) ? "{$GLOBALS['rrd_dir']}/perf_$metric.rrd" : '';
        if (!is_readable($path)) {
            $this->missing[$metric] = $metric;
            return null;
        }
        return $path;
    }

    // Whether hosts have a metric whose sum is missing, as gmetad can be told to arrange.
    private function lacksSums()
    {
        if ($this->isHost() || !isset($GLOBALS['rrd_dir'])) {
            return false;
        }
        $hosts = addcslashes(dirname($GLOBALS['rrd_dir']), '\\*?[')
            . ($GLOBALS['context'] == 'meta' ? '/*/*' : '/*');
        foreach ($this->missing as $metric) {
            if (glob("$hosts/perf_$metric.rrd", GLOB_NOSORT)) {
                return true;
            }
        }
        return false;
    }

    private function read($metric, $source)
    {
        $path = $this->path($metric);
        return $path ? $this->define('DEF', self::quote($path) . ":$source:AVERAGE") : null;
    }

    private function define($kind, $expression)
    {
        $name = 'v' . count($this->definitions);
        $this->definitions[] = "$kind:$name=$expression";
        return $name;
    }

    private function draw($shape, $value, $label, $color)
    {
        if ($value !== null) {
            $this->series[] = compact('shape', 'value', 'label', 'color');
        }
    }

    // The quotes are where graph.php's JSON and CSV exports look for them.
    private function drawing()
    {
        $width = max(array_map('strlen', array_column($this->series, 'label')));
        $words = array();
        $stacked = '';
        foreach ($this->series as $series) {
            $isArea = $series['shape'] == 'AREA';
            $words[] = "{$series['shape']}:'{$series['value']}'#{$series['color']}:"
                . self::quote($series['label']) . ($isArea ? $stacked : '');
            $stacked = $isArea ? ':STACK' : $stacked;
            $words[] = $this->figures($series['value'], $width - strlen($series['label']));
        }
        return $words;
    }

    // "Last", not "Now": it is the last known value, however old.
    private function figures($value, $padding)
    {
        if (!$GLOBALS['conf']['graphreport_stats']) {
            return "COMMENT:' \\l'";
        }
        $words = array();
        $before = str_repeat(' ', $padding);
        foreach (array('Last' => 'LAST', 'Avg' => 'AVERAGE', 'Max' => 'MAXIMUM') as $word => $how) {
            $end = $word == 'Max' ? '\\l' : '';
            $words[] = "VDEF:$value$word=$value,$how";
            $words[] = "GPRINT:$value$word:" . self::quote("$before$word:{$this->format}$end");
            $before = '';
        }
        return implode(' ', $words);
    }

    // A series with no values keeps the exports working too. rrdtool needs some file for that.
    private function blank($absent)
    {
        $this->options['upper-limit'] = '1';
        $nothing = $this->compute('%s,POP,UNKN', $this->read('agent_up', 'sum'));
        return array($nothing ? "LINE1:'$nothing'#" . self::PALE . ':' . self::quote($absent)
            : 'HRULE:0#' . self::PALE . ":'No data from perfgauge'", "COMMENT:' \\l'");
    }
}
