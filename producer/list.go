package producer

import "iter"

// list is a doubly linked list whose nodes live inside their values. Unlike
// container/list, it allocates nothing.
type list[T any] struct {
	front, back *node[T]
	len         int
}

// node is a value's place in at most one list at a time.
type node[T any] struct {
	prev, next *node[T]
	list       *list[T]
	value      *T
}

func (l *list[T]) pushBack(n *node[T], value *T)  { l.insert(n, value, l.back, nil) }
func (l *list[T]) pushFront(n *node[T], value *T) { l.insert(n, value, nil, l.front) }

func (l *list[T]) insert(n *node[T], value *T, prev, next *node[T]) {
	*n = node[T]{prev, next, l, value}
	l.join(prev, n)
	l.join(n, next)
	l.len++
}

// join makes neighbours of a and b, where nil stands for an end of the list.
func (l *list[T]) join(a, b *node[T]) {
	if a == nil {
		l.front = b
	} else {
		a.next = b
	}
	if b == nil {
		l.back = a
	} else {
		b.prev = a
	}
}

// first returns nil for an empty list.
func (l *list[T]) first() *T {
	if l.front == nil {
		return nil
	}
	return l.front.value
}

// all goes from front to back. The loop's body may remove the current value, and
// no other.
func (l *list[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for n := l.front; n != nil; {
			current := n.value
			n = n.next
			if !yield(current) {
				return
			}
		}
	}
}

func (n *node[T]) listed() bool { return n.list != nil }

// leave takes n out of its list, if it is in one.
func (n *node[T]) leave() {
	if n.listed() {
		n.list.join(n.prev, n.next)
		n.list.len--
		*n = node[T]{}
	}
}
