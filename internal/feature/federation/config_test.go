package federation

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certutil "k8s.io/client-go/util/cert"

	"github.com/ballast/ballast/internal/feature/federation/wire"
)

func TestReadConfig(t *testing.T) {
	example, err := os.ReadFile("../../../example/federated/peers.yaml")
	require.NoError(t, err)
	dir := t.TempDir()
	ca, _, err := certutil.GenerateSelfSignedCertKey("ca", nil, nil)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "shop-ca.crt"), ca, 0o600))
	read := func(old, edited string) (*Config, error) {
		path := filepath.Join(dir, "peers.yaml")
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(example), old, edited, 1)), 0o600))
		return ReadConfig(path)
	}

	config, err := read("", "")
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(dir, "tls.key"), config.key)
	assert.Equal(t, "a-trainer-1.a.default.svc.bank.example:9001", config.peers["shop"].trainerAddress(newHalf("a", "Leader"), 1))

	for _, c := range [][3]string{
		{":8443", "", `peers: shop: address: "ballast.shop.example" must be HOST:PORT`},
		{"identity: ballast", "identity: '*.shop.example' #", "must be a DNS name"},
		{"shop-ca.crt", "missing.crt", "no such file"},
		{"shop-ca.crt", "peers.yaml", "does not contain any valid"},
		{"{hostname}", "{pod}", "are filled in"},
		{"{hostname}.{job}.{namespace}.svc.bank.example:{port}", "{job}.example:443", "one address"},
		{"peers:", "peers:\n  - {name: b, address: 'b:1', identity: Ballast.shop.example, ca: shop-ca.crt, trainerAddress: 'b:{port}'}", "also that of peer b"},
	} {
		_, err := read(c[0], c[1])
		assert.ErrorContains(t, err, c[2])
	}
}

func TestAMalformedAnswerIsNoAnswer(t *testing.T) {
	for name, spoil := range map[string]func(*wire.Half){
		"a variable":         func(h *wire.Half) { h.Addresses[0] = "$(TOKEN).example:1" },
		"a command":          func(h *wire.Half) { h.Addresses[0] = "[::1%;id]:1" },
		"too many addresses": func(h *wire.Half) { h.Addresses = strings.Fields(strings.Repeat("a:1 ", maxTrainers+1)) },
		"text as a reason":   func(h *wire.Half) { h.Reason = "see <here>" },
		"a state of our own": func(h *wire.Half) { h.State = "Lost" },
		"no UID":             func(h *wire.Half) { h.Uid = "" },
	} {
		half := &wire.Half{Uid: "u", Role: "Leader", State: "Ready", Addresses: []string{"[::1]:1"}}
		require.NoError(t, checkHalf(half))
		spoil(half)
		c := contact{}.after(half, nil, time.Now())
		assert.Nil(t, c.half, name)
		assert.Contains(t, c.problem, "its answer has", name)
	}
}
