package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/ballast/ballast/internal/feature/federation"
)

func init() { registered = append(registered, func() feature { return &federating{} }) }

// federating pairs jobs with those of other organisations.
type federating struct {
	peers   *federation.Config
	address string
}

func (g *federating) addFlags(f *flag.FlagSet) {
	define(f, &g.peers, "federation-peers", "", "`path` of a file that names the organisations with which jobs may be federated", optional(federation.ReadConfig))
	define(f, &g.address, "federation-bind-address", ":8443", "`address` at which peers are answered, if there are any", bindAddress)
}

func (g *federating) setUp(ctx context.Context, a *assembly) error {
	if g.peers != nil && g.address == "0" {
		return errors.New("-federation-peers needs a -federation-bind-address")
	}
	advisor, err := federation.Setup(ctx, a.manager, g.peers, g.address)
	if err != nil {
		return fmt.Errorf("setting up federation: %w", err)
	}
	a.controller.Extensions = append(a.controller.Extensions, advisor)
	return nil
}
