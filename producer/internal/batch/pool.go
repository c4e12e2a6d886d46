package batch

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	// Memory comes in sizes that are at most a quarter apart, from minMemory to
	// MaxBytes. Anything larger is made to measure, and not used again.
	minMemory     = 128
	sizesPerPower = 4
	memorySizes   = 13*sizesPerPower + 1
	// fewRecords tells small batches from large ones, so that a lone message does
	// not hold the records of a thousand.
	fewRecords = 16
)

// Pool recycles batches and their memory. The zero value is ready, and safe for
// concurrent use.
type Pool struct {
	small, large sync.Pool // of *Batch
	memory       [memorySizes]sync.Pool
}

// New returns an empty batch with room for about so many records and bytes. It
// grows beyond them as needed.
func (p *Pool) New(class Class, records, bytes int) *Batch {
	b, _ := p.batches(records).Get().(*Batch)
	if b == nil {
		b = &Batch{pool: p, Records: make([]Record, 0, records)}
	}
	if b.Class = class; bytes > 0 {
		b.memory = p.newMemory(bytes)
		b.Data = b.memory.bytes[:0]
	}
	return b
}

func (p *Pool) batches(records int) *sync.Pool {
	if records <= fewRecords {
		return &p.small
	}
	return &p.large
}

// Recycle ends the use of b.
func (b *Batch) Recycle() {
	b.DropData()
	clear(b.Records)
	*b = Batch{pool: b.pool, Records: b.Records[:0]}
	b.pool.batches(cap(b.Records)).Put(b)
}

// Memory holds the bytes of one or more batches. It is used again once all of them,
// and every request that is being written from it, have released it.
type Memory struct {
	bytes []byte
	users atomic.Int32
	home  *sync.Pool // nil if it was made to measure
}

func (p *Pool) newMemory(size int) *Memory {
	var m *Memory
	if size > MaxBytes {
		m = &Memory{bytes: make([]byte, size)}
	} else {
		index, rounded := sizeClass(size)
		if m, _ = p.memory[index].Get().(*Memory); m == nil {
			m = &Memory{bytes: make([]byte, rounded), home: &p.memory[index]}
		}
	}
	m.users.Store(1)
	return m
}

// sizeClass rounds size up to one that the pool has.
func sizeClass(size int) (index, rounded int) {
	if size <= minMemory {
		return 0, minMemory
	}
	power := bits.Len(uint((size-1)/minMemory)) - 1 // minMemory<<power is just below size
	step := minMemory << power / sizesPerPower
	steps := (size + step - 1) / step
	return power*sizesPerPower + steps - sizesPerPower, steps * step
}

func (m *Memory) share() *Memory {
	m.users.Add(1)
	return m
}

// Release ends one use of m, which may be nil.
func (m *Memory) Release() {
	if m != nil && m.users.Add(-1) == 0 && m.home != nil {
		m.home.Put(m)
	}
}
