package compat

import (
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/ballast/ballast/test/harness"
)

const module = "github.com/ballast/ballast"

func TestGoAPI(t *testing.T) {
	againstEachRelease(t, func(t *testing.T, release, today version) {
		assertNoBreaks(t, goBreaks(publicPackages(t, release.root), publicPackages(t, today.root)))
	})
}

func publicPackages(t *testing.T, root string) *apidiff.Module {
	t.Helper()
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: root, Env: goCommand(root).Env}
	loaded, err := packages.Load(config, "./pkg/...")
	require.NoError(t, err)
	require.NotEmpty(t, loaded)
	public := &apidiff.Module{Path: module}
	for _, pkg := range loaded {
		require.Empty(t, pkg.Errors)
		if !strings.Contains(pkg.PkgPath+"/", "/internal/") {
			public.Packages = append(public.Packages, pkg.Types)
		}
	}
	return public
}

// goBreaks returns the changes that could keep a program from compiling.
//
// apidiff knows a type of another package only by its import path and name. For
// an internal type that is the wrong test: a user cannot write its name, but can
// set its fields. So those types are compared by their structure instead.
func goBreaks(released, today *apidiff.Module) []string {
	breaks := reachable(released).lostIn(reachable(today))
	for _, change := range apidiff.ModuleChanges(released, today).Changes {
		namesInternalType := strings.Contains(change.Message, "changed from") && strings.Contains(change.Message, module+"/internal/")
		if !change.Compatible && !namesInternalType {
			breaks = append(breaks, change.Message)
		}
	}
	return breaks
}

// reachable lists the fields, methods, parameters and results that a user can
// reach from the exported names, such as trainingjob.Options.Pods.AgentImage.
func reachable(public *apidiff.Module) surface {
	s := surface{}
	for _, pkg := range public.Packages {
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			path := strings.TrimPrefix(pkg.Path(), module+"/") + "." + name
			s.addType(path, object.Type(), nil)
			if _, isType := object.(*types.TypeName); isType {
				s.addMethods(path, object.Type())
			}
		}
	}
	return s
}

func (s surface) addMethods(path string, receiver types.Type) {
	if !types.IsInterface(receiver) {
		receiver = types.NewPointer(receiver)
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			s.addType(path+"."+method.Obj().Name(), method.Type(), nil)
		}
	}
}

// addType describes a type of this module by its structure, and any other by its
// name. within holds the named types around it, so that a recursive one ends.
func (s surface) addType(path string, typ types.Type, within []*types.Named) {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		pkg := typ.Obj().Pkg()
		if pkg == nil || !strings.HasPrefix(pkg.Path(), module+"/") {
			s[path] = typ.String()
		} else if !slices.Contains(within, typ) {
			s.addType(path, typ.Underlying(), append(within, typ))
		}
	case *types.Pointer:
		s.addType(path+"*", typ.Elem(), within)
	case *types.Slice:
		s.addType(path+"[]", typ.Elem(), within)
	case *types.Map:
		s.addType(path+"[key]", typ.Key(), within)
		s.addType(path+"[value]", typ.Elem(), within)
	case *types.Struct:
		s[path] = "struct"
		for field := range typ.Fields() {
			if field.Exported() {
				s.addType(path+"."+field.Name(), field.Type(), within)
			}
		}
	case *types.Signature:
		s[path] = fmt.Sprintf("func of %d parameters and %d results", typ.Params().Len(), typ.Results().Len())
		for i := range typ.Params().Len() {
			s.addType(fmt.Sprintf("%s(parameter %d)", path, i), typ.Params().At(i).Type(), within)
		}
		for i := range typ.Results().Len() {
			s.addType(fmt.Sprintf("%s(result %d)", path, i), typ.Results().At(i).Type(), within)
		}
	case *types.Interface:
		s[path] = "interface"
	default:
		s[path] = typ.String()
	}
}

func TestGoBreaksAreFound(t *testing.T) {
	t.Parallel()
	load := func(folder, hidden, public string) *apidiff.Module {
		root := t.TempDir()
		for path, text := range map[string]string{
			"go.mod":                            "module " + module + "\ngo 1.26",
			"internal/" + folder + "/hidden.go": "package hidden\n" + hidden,
			"pkg/p/p.go": fmt.Sprintf("package p\nimport %q\ntype Options struct{ Pods hidden.Pods }\n%s",
				module+"/internal/"+folder, public),
		} {
			path = filepath.Join(root, path)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
			harness.WriteFile(t, path, text)
		}
		return publicPackages(t, root)
	}
	released := load("old", "type Pods struct{ Image string }", "type Grants interface{ Grant() }; const Max = 1")

	grown := load("moved", "type Pods struct{ Image, Key string }", "type Grants interface{ Grant() }; const Max, Min = 1, 0")
	assert.Empty(t, goBreaks(released, grown))

	broken := load("moved", "type Pods struct{ Picture string }", "type Grants interface{ Grant(); Revoke() }; const Max = 2")
	assert.ElementsMatch(t, []string{
		"pkg/p.Options.Pods.Image is gone",
		"./pkg/p.Grants.Revoke: added",
		"./pkg/p.Max: value changed from 1 to 2",
	}, goBreaks(released, broken))
}
