// Command image packs built binaries into the image that docker/Dockerfile
// describes, as an OCI archive, with no container engine. It is a module of its
// own, so that the operator does not depend on what it uses.
package main

import (
	"archive/tar"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

var (
	imageName = flag.String("name", "ballast:dev", "the image's name and tag")
	version   = flag.String("version", "dev", "the version in the image's labels")
	binaries  = flag.String("binaries", "", "a folder that holds OS/ARCH/ballast and OS/ARCH/ballast-agent")
	zoneinfo  = flag.String("zoneinfo", "", "Go's zoneinfo.zip")
	out       = flag.String("o", "ballast.oci.tar", "the archive to write")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		log.Fatal("image: ", err)
	}
	fmt.Println(*out)
}

func run(platforms []string) error {
	named, err := reference.ParseDockerRef(*imageName)
	if err != nil {
		return fmt.Errorf("name %q: %w", *imageName, err)
	}
	tag, tagged := named.(reference.Tagged)
	if !tagged {
		return fmt.Errorf("name %q: give a tag, not a digest", *imageName)
	}
	if len(platforms) == 0 {
		return errors.New("name at least one platform, such as linux/amd64")
	}
	var index v1.ImageIndex = empty.Index
	for _, text := range platforms {
		arch, isLinux := strings.CutPrefix(text, "linux/")
		if !isLinux {
			return fmt.Errorf("platform %q: the image is for linux only", text)
		}
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := build(platform, filepath.Join(*binaries, text))
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return writeArchive(*out, index, tag)
}

// writeArchive writes an index of images as a tar file with the OCI layout.
func writeArchive(path string, index v1.ImageIndex, tag reference.Tagged) error {
	dir, err := os.MkdirTemp("", "ballast-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	// containerd imports an image under its full name, spelled as a kubelet spells it.
	names := layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": tag.Tag(),
		"io.containerd.image.name":          tag.String(),
	})
	if err := store.AppendIndex(index, names); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close())
}
