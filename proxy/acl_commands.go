package proxy

import (
	"crypto/rand"
	"encoding/hex"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var aclCommands = map[*command.Spec]Handler{
	command.ACLCat:     (*Conn).aclCat,
	command.ACLDelUser: (*Conn).aclDelUser,
	command.ACLDryRun:  (*Conn).aclDryRun,
	command.ACLGenPass: (*Conn).aclGenPass,
	command.ACLGetUser: (*Conn).aclGetUser,
	command.ACLList:    (*Conn).aclList,
	command.ACLLog:     (*Conn).aclLog,
	command.ACLSetUser: (*Conn).aclSetUser,
	command.ACLUsers:   (*Conn).aclUsers,
	command.ACLWhoAmI:  (*Conn).aclWhoAmI,
	command.ACLLoad:    refuseACLFile,
	command.ACLSave:    refuseACLFile,
}

var refuseACLFile = refusal("ERR This instance is not configured to use an ACL file. " +
	"Tiercel reads users from its config file whenever that changes, and never writes to it.")

func (c *Conn) aclSetUser(args [][]byte) error {
	if err := c.server.users.Set(string(args[2]), words(args[3:])...); err != nil {
		return err
	}
	c.server.enforceRules(c)
	c.Out.OK()
	return nil
}

func (c *Conn) aclDelUser(args [][]byte) error {
	removed, err := c.server.users.Remove(words(args[2:])...)
	c.server.enforceRules(c)
	c.Out.Int(removed)
	return err
}

func (c *Conn) aclGetUser(args [][]byte) error {
	if user := c.server.users.Find(string(args[2])); user != nil {
		user.Rules().Describe(c.Out)
	} else {
		c.Out.Null()
	}
	return nil
}

func (c *Conn) aclList([][]byte) error {
	users := c.server.users.All()
	c.Out.Array(len(users))
	for _, user := range users {
		c.Out.Text("user " + user.Name + " " + user.Rules().String())
	}
	return nil
}

func (c *Conn) aclUsers([][]byte) error {
	users := c.server.users.All()
	c.Out.Array(len(users))
	for _, user := range users {
		c.Out.Text(user.Name)
	}
	return nil
}

func (c *Conn) aclWhoAmI([][]byte) error {
	c.Out.Text(c.user.Load().Name)
	return nil
}

func (c *Conn) aclCat(args [][]byte) error {
	if len(args) > 3 {
		return resp.WrongUsage(args)
	}
	names := command.AllCategories.Names()
	if len(args) == 3 {
		category := command.LookupCategory(args[2])
		if category == 0 {
			return resp.Errorf("ERR Unknown category '%s'", clip(args[2], quotedBytes))
		}
		names = nil
		for _, spec := range command.All() {
			if spec.Categories&category != 0 && c.server.known[spec.ID] {
				names = append(names, spec.Name)
			}
		}
	}
	c.Out.Array(len(names))
	c.Out.Texts(names...)
	return nil
}

func (c *Conn) aclDryRun(args [][]byte) error {
	user, request := c.server.users.Find(string(args[2])), args[3:]
	if user == nil {
		return resp.Errorf("ERR User '%s' not found", resp.BeforeNUL(args[2]))
	}
	spec, err := c.server.find(request)
	if err != nil {
		return resp.Errorf("ERR Command '%s' not found", resp.BeforeNUL(request[0]))
	}
	if !spec.Accepts(len(request)) {
		return resp.WrongArity(spec.Name)
	}
	if denial := user.Check(spec, request); denial != nil {
		c.Out.Text(denial.Explain())
	} else {
		c.Out.OK()
	}
	return nil
}

func (c *Conn) aclGenPass(args [][]byte) error {
	const mostBits = 4096
	bits, err := optionalNumber(args, 256)
	if err != nil {
		return err
	}
	if bits <= 0 || bits > mostBits {
		return resp.Errorf("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", mostBits)
	}
	random := make([]byte, (bits+7)/8)
	_, _ = rand.Read(random) // never fails
	c.Out.Text(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

func (c *Conn) aclLog(args [][]byte) error {
	if len(args) == 3 && resp.Is(args[2], "reset") {
		c.server.aclLog.Clear()
		c.Out.OK()
		return nil
	}
	count, err := optionalNumber(args, 10)
	if err == nil {
		c.server.aclLog.Describe(c.Out, count)
	}
	return err
}
