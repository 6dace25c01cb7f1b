package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// nonRootUser is the user and group that distroless images call nonroot.
const nonRootUser = "65532:65532"

// build returns the image of one platform. It holds no times, so the same
// binaries give the same digest.
func build(platform v1.Platform, bin string) (v1.Image, error) {
	files := map[string][]byte{"etc/ssl/certs/ca-certificates.crt": certificates()}
	for path, source := range map[string]string{
		"usr/local/bin/ballast":       filepath.Join(bin, "ballast"),
		"usr/local/bin/ballast-agent": filepath.Join(bin, "ballast-agent"),
		"usr/share/zoneinfo.zip":      *zoneinfo,
	} {
		content, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		files[path] = content
	}
	layer, err := newLayer(files)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       nonRootUser,
			Env:        []string{"PATH=/usr/local/bin", "ZONEINFO=/usr/share/zoneinfo.zip"},
			Entrypoint: []string{"ballast"},
			Labels:     map[string]string{"org.opencontainers.image.version": *version, "org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// certificates returns Mozilla's roots, but for those with a constraint, which
// a PEM file cannot carry.
func certificates() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// newLayer packs files, by their paths. It adds their folders to the map.
func newLayer(files map[string][]byte) (v1.Layer, error) {
	for _, name := range slices.Collect(maps.Keys(files)) {
		for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
			files[dir+"/"] = nil
		}
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}
		if strings.HasSuffix(name, "/") || strings.Contains(name, "/bin/") {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
