package sql92

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// kind is the Java type that a real broker would hold a value in.
type kind int

const (
	nullKind   kind = iota // a missing property, or an unknown truth
	failedKind             // an exception, which ends the evaluation with no match
	booleanKind
	textKind
	intKind
	longKind
	doubleKind
)

type value struct {
	kind    kind
	integer int64 // 1 for true
	double  float64
	text    string
}

func boolean(truth bool) value {
	if truth {
		return value{kind: booleanKind, integer: 1}
	}
	return value{kind: booleanKind}
}

func (v value) isKnown() bool { return v.kind != nullKind && v.kind != failedKind }
func (v value) isNumber() bool {
	return v.kind == intKind || v.kind == longKind || v.kind == doubleKind
}

// equal is lopsided as RocketMQ's is: NULL = x is unknown, x = NULL is false,
// and NULL = NULL is true.
func equal(left, right value) value {
	switch {
	case left.kind == failedKind || right.kind == failedKind, left.kind == booleanKind && right.kind == textKind:
		return value{kind: failedKind}
	case right.kind == nullKind:
		return boolean(left.kind == nullKind)
	case left.kind == nullKind:
		return left
	}
	left, right = left.as(right.kind), right.as(left.kind)
	switch {
	case left.kind == failedKind || right.kind == failedKind:
		return value{kind: failedKind}
	case left.isNumber() && right.isNumber():
		return boolean(compare(left, right) == 0)
	default:
		return boolean(left == right)
	}
}

// order applies <, <=, > or >= to numbers, and to texts that hold them.
func order(operator string, left, right value) value {
	if left.kind == textKind && right.kind == textKind {
		left = left.as(doubleKind)
	} else if left.isKnown() && right.isKnown() {
		left = left.as(right.kind)
	}
	if !left.isKnown() {
		return left
	}
	if right = right.as(left.kind); !right.isKnown() {
		return right
	}
	switch sign := compare(left, right); {
	case sign < 0:
		return boolean(operator[0] == '<')
	case sign > 0:
		return boolean(operator[0] == '>')
	default:
		return boolean(strings.HasSuffix(operator, "="))
	}
}

// compare orders numbers as Java's compareTo does: -0 is below 0, and NaN is
// above all others.
func compare(left, right value) int {
	if left.kind != doubleKind && right.kind != doubleKind {
		return cmp.Compare(left.integer, right.integer)
	}
	l, r := left.float(), right.float()
	if l == 0 && r == 0 {
		l, r = math.Copysign(1, l), math.Copysign(1, r)
	}
	return cmp.Compare(-r, -l) // cmp has NaN below all others
}

func (v value) float() float64 {
	if v.kind == doubleKind {
		return v.double
	}
	return float64(v.integer)
}

// as reads a text as a value of another kind. It leaves any other value alone.
func (v value) as(k kind) value {
	if v.kind != textKind {
		return v
	}
	read, err := value{kind: k}, error(nil)
	switch k {
	case booleanKind:
		return boolean(strings.EqualFold(v.text, "true"))
	case intKind:
		read.integer, err = strconv.ParseInt(v.text, 10, 32)
	case longKind:
		read.integer, err = strconv.ParseInt(v.text, 10, 64)
	case doubleKind:
		read.double, err = parseDouble(v.text)
	default:
		return v
	}
	if err != nil {
		return value{kind: failedKind}
	}
	return read
}

// doublePattern is what Java's Double.valueOf takes, less its suffix.
var doublePattern = regexp.MustCompile(`^[\x00- ]*(?:([+-]?(?:NaN|Infinity))|([+-]?[\d.][\da-fA-FxXpP.+-]*?)[dDfF]?)[\x00- ]*$`)

func parseDouble(text string) (float64, error) {
	groups := doublePattern.FindStringSubmatch(text)
	switch {
	case groups == nil:
		return 0, strconv.ErrSyntax
	case strings.HasSuffix(groups[1], "NaN"): // which Go takes with no sign only
		return math.NaN(), nil
	}
	f, err := strconv.ParseFloat(groups[1]+groups[2], 64)
	if math.IsInf(f, 0) { // an overflow is no error in Java
		return f, nil
	}
	return f, err
}
