// Command dashboards writes Ballast's Grafana dashboards into a folder.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: dashboards FOLDER")
	}
	for name, builder := range map[string]*dashboard.DashboardBuilder{"cluster.json": cluster(), "job.json": job()} {
		if err := write(filepath.Join(os.Args[1], name), builder); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

func write(path string, builder *dashboard.DashboardBuilder) error {
	board, err := builder.Build()
	if err != nil {
		return err
	}
	// Links to a panel need its id.
	for i, item := range board.Panels {
		id := uint32(i + 1)
		if item.Panel != nil {
			item.Panel.Id = &id
		} else {
			item.RowPanel.Id = id
		}
	}
	text, err := json.MarshalIndent(board, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
