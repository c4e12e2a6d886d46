package sql92

import (
	"math"
	"strconv"
	"strings"
)

// parser has a method for each level of precedence, from the loosest. After a
// failure they unwind, and what they return is never evaluated.
type parser struct {
	scanner

	depth int
}

func (p *parser) or() expression {
	left := p.and()
	for p.accept("OR") != "" {
		left = junction(true, p.condition(left), p.condition(p.and()))
	}
	return left
}

func (p *parser) and() expression {
	left := p.equality()
	for p.accept("AND") != "" {
		left = junction(false, p.condition(left), p.condition(p.equality()))
	}
	return left
}

func (p *parser) equality() expression {
	left := p.comparison()
	for {
		switch operator := p.accept("=", "<>", "IS"); operator {
		case "":
			return left
		case "IS":
			negated := p.accept("NOT") != ""
			p.expect("NULL")
			left = notIf(negated, equality(left, constant(value{})))
		default:
			right := p.comparison()
			p.checkEquality(left, right)
			left = notIf(operator == "<>", equality(left, right))
		}
	}
}

func (p *parser) checkEquality(left, right expression) {
	switch {
	case left.isConstant(nullKind) || right.isConstant(nullKind):
		p.failf("NULL is compared with IS NULL or IS NOT NULL")
	case left.isConstant(booleanKind) && right.constant != nil && !right.isConstant(booleanKind):
		p.failf("TRUE and FALSE cannot be compared with a number or a text")
	}
}

func (p *parser) comparison() expression {
	left := p.unary()
	for {
		if operator := p.accept("<", "<=", ">", ">="); operator != "" {
			left = ordering(operator, p.number(left), p.number(p.unary()))
			continue
		}
		negated := p.accept("NOT") != ""
		switch p.accept("BETWEEN", "IN", "CONTAINS", "STARTSWITH", "ENDSWITH") {
		case "BETWEEN":
			left = p.between(negated, p.number(left))
		case "IN":
			left = notIf(negated, p.in(left))
		case "CONTAINS":
			left = search(strings.Contains, negated, left, p.quoted())
		case "STARTSWITH":
			left = search(strings.HasPrefix, negated, left, p.quoted())
		case "ENDSWITH":
			left = search(strings.HasSuffix, negated, left, p.quoted())
		default:
			if negated {
				p.failf("want an operator that NOT can precede, such as IN or BETWEEN")
			}
			return left
		}
	}
}

func (p *parser) between(negated bool, subject expression) expression {
	low := p.number(p.unary())
	p.expect("AND")
	high := p.number(p.unary())
	if !negated && low.constant != nil && high.constant != nil && order(">", *low.constant, *high.constant) == boolean(true) {
		p.failf("BETWEEN takes the lower bound first")
	}
	return notIf(negated, between(subject, low, high))
}

func (p *parser) in(subject expression) expression {
	if !subject.isProperty {
		p.failf("IN must follow a property")
	}
	p.expect("(")
	texts := []string{p.quoted()}
	for p.accept(",") != "" {
		texts = append(texts, p.quoted())
	}
	p.expect(")")
	return membership(subject, texts)
}

func (p *parser) unary() expression {
	if p.depth > MaxDepth {
		p.failf("%w: it is nested more than %d deep", ErrLimit, MaxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()

	switch symbol := p.accept("+", "-", "NOT", "(", "TRUE", "FALSE", "NULL"); symbol {
	case "+":
		return p.unary()
	case "-":
		return minus(p.unary())
	case "NOT":
		return notIf(true, p.condition(p.unary()))
	case "(":
		inner := p.or()
		p.expect(")")
		return inner
	case "TRUE", "FALSE":
		return constant(boolean(symbol == "TRUE"))
	case "NULL":
		return constant(value{})
	default:
		return p.operand()
	}
}

func (p *parser) operand() expression {
	switch p.next.kind {
	case nameToken:
		return property(p.advance().text)
	case textToken:
		return constant(value{kind: textKind, text: p.quoted()})
	case integerToken:
		n, err := strconv.ParseInt(strings.TrimRight(p.next.text, "lL"), 10, 64)
		if err != nil {
			p.failf("the number is out of range")
		}
		p.advance()
		if n > math.MaxInt32 {
			return constant(value{kind: longKind, integer: n})
		}
		return constant(value{kind: intKind, integer: n})
	case doubleToken:
		f, err := strconv.ParseFloat(p.next.text, 64)
		if err != nil || f == 0 {
			p.failf("the number is out of range, as RocketMQ takes even 0.0 to be")
		}
		p.advance()
		return constant(value{kind: doubleKind, double: f})
	default:
		p.failf("want a property or a value")
		return constant(value{})
	}
}

// quoted reads a text in quotes.
func (p *parser) quoted() string {
	if p.next.kind != textToken {
		p.failf("want a text in single quotes")
		return ""
	}
	text := p.advance().text
	return strings.ReplaceAll(text[1:len(text)-1], "''", "'")
}

// condition returns e as an operand of AND, OR or NOT.
func (p *parser) condition(e expression) expression {
	if e.isProperty {
		return truthOf(e)
	}
	if !e.isCondition {
		p.failf("a number or a text is no condition")
	}
	return e
}

// number returns e as an operand of an ordering.
func (p *parser) number(e expression) expression {
	if e.isCondition || e.isConstant(textKind) {
		p.failf("only numbers have an order")
	}
	return e
}
