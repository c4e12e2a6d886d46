package sql92

import (
	"slices"
)

type properties = map[string]string

// expression is a part of a filter, with what the parser must know of it. Its
// eval evaluates each operand at most once.
type expression struct {
	eval func(properties) value

	constant    *value // nil unless it is a literal
	isProperty  bool
	isCondition bool
}

func (e expression) isConstant(k kind) bool { return e.constant != nil && e.constant.kind == k }

func constant(v value) expression {
	return expression{
		eval:        func(properties) value { return v },
		constant:    &v,
		isCondition: v.kind == booleanKind || v.kind == nullKind,
	}
}

func property(name string) expression {
	return expression{isProperty: true, eval: func(ps properties) value {
		if text, ok := ps[name]; ok {
			return value{kind: textKind, text: text}
		}
		return value{}
	}}
}

func minus(operand expression) expression {
	return expression{eval: func(ps properties) value {
		v := operand.eval(ps)
		if !v.isNumber() && v.kind != failedKind {
			return value{}
		}
		v.integer, v.double = -v.integer, -v.double
		return v
	}}
}

func condition(eval func(properties) value) expression {
	return expression{eval: eval, isCondition: true}
}

// test returns a condition on one operand, which is unknown if the operand is.
func test(operand expression, holds func(value) bool) expression {
	return condition(func(ps properties) value {
		v := operand.eval(ps)
		if !v.isKnown() {
			return v
		}
		return boolean(holds(v))
	})
}

// truthOf is never true, since a property is a text even if it reads "true".
func truthOf(property expression) expression {
	return test(property, func(value) bool { return false })
}

func notIf(negated bool, operand expression) expression {
	if !negated {
		return operand
	}
	return test(operand, func(v value) bool { return v == boolean(false) })
}

func membership(subject expression, texts []string) expression {
	return test(subject, func(v value) bool { return slices.Contains(texts, v.text) })
}

// search is false, negated or not, of a missing property and of an empty part.
func search(finds func(text, part string) bool, negated bool, subject expression, part string) expression {
	return condition(func(ps properties) value {
		if part == "" {
			return boolean(false)
		}
		v := subject.eval(ps)
		if v.kind == failedKind {
			return v
		}
		return boolean(v.kind == textKind && finds(v.text, part) != negated)
	})
}

// junction is OR if decisive is true, and AND if it is false.
func junction(decisive bool, left, right expression) expression {
	return condition(func(ps properties) value {
		return join(decisive, left.eval(ps), func() value { return right.eval(ps) })
	})
}

// join does not ask for right once left decides, so that right cannot fail then.
func join(decisive bool, left value, right func() value) value {
	if left == boolean(decisive) || left.kind == failedKind {
		return left
	}
	if r := right(); r != boolean(!decisive) {
		return r
	}
	return left
}

func equality(left, right expression) expression {
	return condition(func(ps properties) value { return equal(left.eval(ps), right.eval(ps)) })
}

func ordering(operator string, left, right expression) expression {
	return condition(func(ps properties) value { return order(operator, left.eval(ps), right.eval(ps)) })
}

func between(subject, low, high expression) expression {
	return condition(func(ps properties) value {
		v := subject.eval(ps)
		return join(false, order(">=", v, low.eval(ps)), func() value { return order("<=", v, high.eval(ps)) })
	})
}
