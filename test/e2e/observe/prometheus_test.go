package observe

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox/child"
	"github.com/ballast/ballast/test/harness"
)

var rules = harness.Path("charts/ballast/rules/alerts.yaml")

// tool returns the path of prometheus or promtool, which are installed on first use.
func tool(t *testing.T, name string) string {
	cmd := exec.Command(harness.Path("hack/prometheus.sh"))
	cmd.Stderr = os.Stderr
	dir, err := cmd.Output()
	require.NoError(t, err)
	return filepath.Join(strings.TrimSpace(string(dir)), name)
}

type prometheus struct{ promv1.API }

// startPrometheus gives each target the labels that a ServiceMonitor would.
func startPrometheus(t *testing.T, operators ...*harness.Operator) *prometheus {
	dir, address := t.TempDir(), harness.FreeAddress(t)
	config := fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n- job_name: ballast\n  static_configs:\n", rules)
	for i, o := range operators {
		config += fmt.Sprintf("  - {targets: [%q], labels: {namespace: ballast-system, pod: ballast-%d}}\n", strings.TrimPrefix(o.Metrics, "http://"), i)
	}
	harness.WriteFile(t, dir+"/prometheus.yml", config)
	process, err := child.Start(exec.Command(tool(t, "prometheus"),
		"--config.file", dir+"/prometheus.yml", "--storage.tsdb.path", dir+"/data", "--web.listen-address", address))
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	require.NoError(t, err)
	return &prometheus{promv1.NewAPI(client)}
}

// query leaves out samples that are not a number, which a panel shows as nothing.
func (p *prometheus) query(t require.TestingT, expr string) model.Vector {
	value, warnings, err := p.Query(context.Background(), expr, time.Time{})
	require.NoError(t, err, expr)
	require.Empty(t, warnings, expr)
	return slices.DeleteFunc(value.(model.Vector), func(s *model.Sample) bool { return math.IsNaN(float64(s.Value)) })
}

func (p *prometheus) value(t require.TestingT, expr string) float64 {
	samples := p.query(t, expr)
	require.Len(t, samples, 1, expr)
	return float64(samples[0].Value)
}

func scrape(t require.TestingT, operator *harness.Operator) string {
	response, err := http.Get(operator.Metrics + "/metrics")
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(text))
	return string(text)
}
