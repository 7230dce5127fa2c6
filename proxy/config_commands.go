package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
)

var configCommands = map[*command.Spec]Handler{
	command.ConfigGet:       (*Conn).configGet,
	command.ConfigSet:       (*Conn).configSet,
	command.ConfigResetStat: (*Conn).configResetStat,
	command.ConfigRewrite:   refusal("ERR Tiercel never writes to its config file; CONFIG SET lasts until it stops"),
}

// Settings is what CONFIG reads and changes. Add to it before Serve.
func (s *Server) Settings() *setting.Registry { return &s.settings }

// Configure is CONFIG SET of one setting, for before Serve.
func (s *Server) Configure(name, value string) (err error) {
	store := s.store.Open(&store.Client{ID: s.lastID.Add(1)})
	defer store.Close()
	store.Exclusively(func() { err = s.settings.Set([][]byte{[]byte(name), []byte(value)}) })
	return err
}

// OnResetStats has CONFIG RESETSTAT call reset, perhaps under the store's lock. It must come before Serve.
func (s *Server) OnResetStats(reset func()) { s.statResets = append(s.statResets, reset) }

func (c *Conn) configGet(args [][]byte) error {
	var pairs []string
	c.store.Exclusively(func() { pairs = c.server.settings.Get(args[2:]) })
	c.Out.Map(len(pairs) / 2)
	c.Out.Texts(pairs...)
	return nil
}

func (c *Conn) configSet(args [][]byte) (err error) {
	c.store.Exclusively(func() { err = c.server.settings.Set(args[2:]) })
	c.Out.OK()
	return err
}

func (c *Conn) configResetStat([][]byte) error {
	c.store.ResetStats()
	c.server.stats.Reset()
	for reason := range c.server.aclLog.Counts {
		c.server.aclLog.Counts[reason].Store(0)
	}
	for _, reset := range c.server.statResets {
		reset()
	}
	c.Out.OK()
	return nil
}
