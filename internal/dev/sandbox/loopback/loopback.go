// Package loopback gives each sandbox on a machine its own part of 127.0.0.0/8.
package loopback

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Every octet has three digits, because Paddle compares addresses by prefix.
const (
	firstOctet = 100
	octets     = 155
	size       = octets * octets
)

// Block is one 127.x.0.0/16.
type Block struct {
	octet int
	claim net.Listener

	mu sync.Mutex
	// Addresses are kept as their index in the block. Index 0 is the host's.
	last   int
	owners map[string]int
	taken  map[int]bool
}

// Claim reserves a block until Close. The claim is an abstract socket, which
// all users of the network see and which goes away with its process.
func Claim() (*Block, error) {
	var err error
	for _, i := range rand.Perm(octets) {
		b := &Block{octet: firstOctet + i, owners: map[string]int{}, taken: map[int]bool{0: true}}
		if b.claim, err = net.Listen("unix", fmt.Sprintf("@ballast-sandbox-127.%d", b.octet)); err == nil {
			return b, nil
		}
	}
	return nil, fmt.Errorf("no free block of loopback addresses: %w", err)
}

// Close gives the block up.
func (b *Block) Close() error { return b.claim.Close() }

// Host is the address of the control plane and of every node.
func (b *Block) Host() string { return b.address(0) }

func (b *Block) address(i int) string {
	return fmt.Sprintf("127.%d.%d.%d", b.octet, firstOctet+i/octets, firstOctet+i%octets)
}

// Assign returns owner's address, choosing one on first use. Addresses go round
// in turn, so that a stale one seldom reaches a new pod.
func (b *Block) Assign(owner string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i, ok := b.owners[owner]; ok {
		return b.address(i), nil
	}
	if len(b.taken) == size {
		return "", fmt.Errorf("all %d pod addresses are in use", size-1)
	}
	b.last = (b.last + 1) % size
	for b.taken[b.last] {
		b.last = (b.last + 1) % size
	}
	b.owners[owner] = b.last
	b.taken[b.last] = true
	return b.address(b.last), nil
}

// Release frees owner's address, if it has one.
func (b *Block) Release(owner string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i, ok := b.owners[owner]; ok {
		delete(b.taken, i)
		delete(b.owners, owner)
	}
}

// FreePorts finds n unused ports on host. They lie below the range that the
// kernel hands out, so nothing takes one while its server restarts.
func FreePorts(host string, n int) ([]int, error) {
	var ports []int
	const first, candidates = 16443, 1000
	for port := first; port < first+candidates; port++ {
		l, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if err != nil {
			continue
		}
		ports = append(ports, port)
		if len(ports) == n {
			return ports, l.Close()
		}
		_ = l.Close()
	}
	return nil, errors.New("no free port on " + host)
}
