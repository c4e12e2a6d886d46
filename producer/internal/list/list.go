// Package list is a doubly linked list whose nodes live inside their values.
// Unlike container/list, it allocates nothing.
package list

import "iter"

// List is a list of values that each hold a [Node] for it. The zero value is empty.
type List[T any] struct {
	front, back *Node[T]
	len         int
}

// Node is a value's place in at most one list at a time.
type Node[T any] struct {
	prev, next *Node[T]
	list       *List[T]
	value      *T
}

// PushBack moves value, whose node is n, from wherever it is to the end of l.
func (l *List[T]) PushBack(n *Node[T], value *T) {
	n.Leave()
	l.insert(n, value, l.back, nil)
}

// PushFront moves value, whose node is n, from wherever it is to the start of l.
func (l *List[T]) PushFront(n *Node[T], value *T) {
	n.Leave()
	l.insert(n, value, nil, l.front)
}

func (l *List[T]) insert(n *Node[T], value *T, prev, next *Node[T]) {
	*n = Node[T]{prev, next, l, value}
	l.join(prev, n)
	l.join(n, next)
	l.len++
}

// join makes neighbours of a and b, where nil stands for an end of the list.
func (l *List[T]) join(a, b *Node[T]) {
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

// Len returns the number of values.
func (l *List[T]) Len() int { return l.len }

// First returns nil for an empty list.
func (l *List[T]) First() *T { return l.front.get() }

// Last returns nil for an empty list.
func (l *List[T]) Last() *T { return l.back.get() }

func (n *Node[T]) get() *T {
	if n == nil {
		return nil
	}
	return n.value
}

// All goes from front to back. The loop's body may remove the current value, and
// no other.
func (l *List[T]) All() iter.Seq[*T] {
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

// In reports whether n is in l.
func (n *Node[T]) In(l *List[T]) bool { return n.list == l }

// Leave takes n out of its list, if it is in one.
func (n *Node[T]) Leave() {
	if n.list != nil {
		n.list.join(n.prev, n.next)
		n.list.len--
		*n = Node[T]{}
	}
}
