package conformance_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/liftoff/liftoff/internal/protocol"
)

func (s *session) sqlPull(expression string) request {
	return s.pull(0).with("expressionType", "SQL92").with("subscription", expression)
}

// storeSamples stores messages whose property a has each kind of value that a filter can meet.
func (s *session) storeSamples() {
	samples := []request{s.message("none"), s.message("only-b", "b", "1", "$x_1", "y")}
	for i, a := range []string{
		"0", "1", "2", "-1", "+1", "01", " 1", "1.0", "1.5", "-0.0", "1e1", "1.5f", "0x1p0", "1e999", "NaN", "-Infinity", "inf",
		"3000000000", "9007199254740993", "true", "TRUE", "false", "abc", "ABC", "it's", "héllo",
	} {
		samples = append(samples, s.message(a, "a", a, "b", []string{"1", "1.5", "abc"}[i%3], "TAGS", []string{"A", "B"}[i%2]))
	}
	s.store(samples...)
}

// filtering returns a script that notes whether each expression is taken, and which samples it
// matches. One that is refused is pulled with too, as a client that skips the check would.
func filtering(name string, expressions ...string) script {
	return script{name, func(s *session) {
		s.storeSamples()
		for _, expression := range expressions {
			checked, pulled := s.broker.call(s.clientConfig("SQL92", expression)), s.broker.call(s.sqlPull(expression))
			var matched []string
			for _, record := range recordsOf(pulled.Body) {
				matched = append(matched, string(record.Body))
			}
			s.note("%q: check %s, pull %s %q", expression, protocol.ResultName(checked.Code), protocol.ResultName(pulled.Code), matched)
		}
	}}
}

var sqlFilters = []script{
	filtering("of equality",
		"a = 1", "1 = a", "a <> 1", "a = 1L", "a = -1", "a = +1", "a = 1.0", "a = 1.5", "a = 1e1", "a = 0", "a = 3000000000",
		"a = 9007199254740993", "a = '1'", "a = 'abc'", "a <> 'abc'", "'abc' <> a", "a = 'it''s'", "a = 'héllo'", "a = ''",
		"a = b", "a <> b", "a = c", "c = d", "a = TRUE", "a = false", "TRUE = a", "TRUE <> a", "1 = TRUE", "1 = 1.0", "'1' = 1",
		"(a = 1) = TRUE", "a = 1 = (b = 1)", "TAGS = 'A'", "tags = 'A'", "$x_1 = 'y'", "UNIQ_KEY = 'id-abc'"),
	filtering("of order",
		"a > 1", "a >= 1", "a < 1", "a <= 1", "1 < a", "a > 1.0", "a <= .5", "a >= 1.", "a > -1.5E-1", "a < 3000000000",
		"a > -2147483648", "a >= 9007199254740993", "a > b", "a <= b", "-a < 0", "a > - -1", "a > -'1'", "2 > 1.5",
		"a BETWEEN 0 AND 1", "a BETWEEN -1.5 AND 1.5", "a BETWEEN 1 AND 1.5", "a NOT BETWEEN 0 AND 1", "a NOT BETWEEN 2 AND 1",
		"a BETWEEN -1 AND -2", "a BETWEEN b AND 2", "a BETWEEN c AND 1", "a NOT BETWEEN c AND 1", "a between 0 and 1 and b = 1"),
	filtering("of sets, texts and missing properties",
		"a IN ('1')", "a IN ('abc', 'true', '0', '2', 'x', '')", "a NOT IN ('1', 'abc')", "(a) in ('1')", "a IS NULL", "a is not null",
		"NULL IS NULL", "1 IS NULL", "(a = 1) IS NULL", "-a IS NULL", "a IS NULL IS NULL",
		"a CONTAINS '.'", "a NOT CONTAINS '.'", "a STARTSWITH '1'", "a not startswith '1'", "a ENDSWITH 'c'", "a NOT ENDSWITH 'c'",
		"a CONTAINS ''", "a NOT CONTAINS ''", "NOT (a CONTAINS 'b')", "1 CONTAINS '1'", "'abc' CONTAINS 'b'", "contains IS NULL"),
	filtering("of logic",
		"TRUE", "false", "NULL", "NOT NULL", "a", "NOT a", "NOT NOT a", "NOT a = 1", "NOT a IS NULL", "NOT (a = 1)", "a OR b",
		"a = '1' OR a = '2' AND b = '1'", "(a = '1' OR a = '2') AND b = 'abc'", "a = 1 OR TRUE", "TRUE OR a = 1",
		"NOT (a = 1 AND FALSE)", "NOT (FALSE AND a = 1)", "NOT (c = 1 AND FALSE)", "NOT (c = 1 OR FALSE)", "c = 1 OR a = 1",
		"(c = 1 AND TRUE) IS NULL", "TAGS IS NOT NULL AND TAGS IN ('A', 'C') AND a BETWEEN 0 AND 3"),
	filtering("with blanks, comments or more after its end",
		"a=1", " \ta\r\n=\n1 ", "a = /* one */ 1", "a = 1 -- one\n OR a = 2", "a = 1 -- one", "a = --1", "a = 1 b = 2", "a = 1)",
		"a = 01", "a = 0L", "a = 1, b", "a = 1 x !", "a LIKE 'a%'", "a + 1 = 2", "a-b = '1'", "a = 1and b = '1.5'", "a = 1e", "a.1 = 1"),
	filtering("that is bad",
		"", " ", "*", "A || B", "a != 1", "a == 1", "a = 1 && b = 2", `a = "abc"`, "a = 'abc", "a =", "= 1", "(a = 1", "()", "a = 1 AND",
		"a = 1;", "a.b = 1", "é = 1", "a * 2 = 2", "1", "'abc'", "-a", "NOT 1", "1 AND a", "a = NULL", "NULL <> a", "TRUE = 1",
		"a > 'abc'", "a > TRUE", "a > NULL", "0 < a < 2", "NOT a > 1", "a = 0.0", "a > 1e999", "a > 1e-999", "a = 9223372036854775808",
		"a BETWEEN 2 AND 1", "a BETWEEN 1.5 AND 1", "a BETWEEN 'a' AND 'b'", "a BETWEEN 1", "a IN ()", "a IN (1, 2)", "a IN ('1',)",
		"a IN '1'", "'1' IN ('1')", "NOT a IN ('1')", "a NOT LIKE 'a%'", "a NOT", "a IS 1", "a IS NOT", "in = 1", "a = 1 /* open"),
	{"of a group", func(s *session) {
		s.storeSamples()
		for version, expression := range []string{"a != 1", "a = 1", "a IN ('abc')"} {
			heartbeat := s.consumerHeartbeat("c", expression, version+1)
			s.broker.ask(heartbeat.withBody(strings.Replace(heartbeat.body, `"TAG"`, `"SQL92"`, 1)))
			s.broker.ask(s.pull(0).with("sysFlag", 0).with("subVersion", version+1))
		}
	}},
	{"on a batch", func(s *session) {
		s.broker.must(s.batch(entry("one", "a", "1"), entry("two", "a", "2")))
		s.awaitCount(s.topic, 2)
		s.broker.ask(s.sqlPull("a > 1"))
	}},
	{"that is held until a message matches", func(s *session) {
		finish := s.broker.begin(s.heldPull(0, time.Minute).with("expressionType", "SQL92").with("subscription", "a > 1"))
		s.pass(silence)
		for a := range 3 {
			s.store(s.message(fmt.Sprint(a), "a", fmt.Sprint(a)))
		}
		finish()
	}},
	{"of an unknown type", func(s *session) { s.broker.ask(s.clientConfig("XPATH", "a > 1")) }},
}

var sqlFiltersOff = []script{
	{"that is switched off", func(s *session) {
		s.broker.ask(s.clientConfig("SQL92", "a > 1"))
		s.broker.ask(s.sqlPull("a > 1"))
	}},
}
