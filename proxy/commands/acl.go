package commands

import (
	"crypto/rand"
	"encoding/hex"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
)

var refuseACLFile = refusal("ERR This instance is not configured to use an ACL file. " +
	"Tiercel reads users from its config file whenever that changes, and never writes to it.")

func (h handlers) aclSetUser(c *proxy.Conn, args [][]byte) error {
	if err := h.server.ACL.Users.Set(string(args[2]), resp.Strings(args[3:])...); err != nil {
		return err
	}
	h.server.EnforceRules(c)
	return ok(c, nil)
}

func (h handlers) aclDelUser(c *proxy.Conn, args [][]byte) error {
	removed, err := h.server.ACL.Users.Remove(resp.Strings(args[2:])...)
	h.server.EnforceRules(c)
	c.Out.Int(removed)
	return err
}

func (h handlers) aclGetUser(c *proxy.Conn, args [][]byte) error {
	if user := h.server.ACL.Users.Find(string(args[2])); user != nil {
		user.Rules().Describe(c.Out)
	} else {
		c.Out.Null()
	}
	return nil
}

func (h handlers) aclList(c *proxy.Conn, _ [][]byte) error {
	users := h.server.ACL.Users.All()
	c.Out.Array(len(users))
	for _, user := range users {
		c.Out.Text("user " + user.Name + " " + user.Rules().String())
	}
	return nil
}

func (h handlers) aclUsers(c *proxy.Conn, _ [][]byte) error {
	users := h.server.ACL.Users.All()
	c.Out.Array(len(users))
	for _, user := range users {
		c.Out.Text(user.Name)
	}
	return nil
}

func aclWhoAmI(c *proxy.Conn, _ [][]byte) error {
	c.Out.Text(c.Login.User().Name)
	return nil
}

func (h handlers) aclCat(c *proxy.Conn, args [][]byte) error {
	if len(args) > 3 {
		return resp.WrongUsage(args)
	}
	names := command.AllCategories.Names()
	if len(args) == 3 {
		category := command.LookupCategory(args[2])
		if category == 0 {
			return resp.Errorf("ERR Unknown category '%s'", resp.Clip(args[2], resp.QuotedBytes))
		}
		names = nil
		for _, spec := range command.All() {
			if spec.Categories&category != 0 && h.server.Commands.Knows(spec) {
				names = append(names, spec.Name)
			}
		}
	}
	c.Out.TextArray(names)
	return nil
}

func (h handlers) aclDryRun(c *proxy.Conn, args [][]byte) error {
	user, request := h.server.ACL.Users.Find(string(args[2])), args[3:]
	if user == nil {
		return resp.Errorf("ERR User '%s' not found", resp.BeforeNUL(args[2]))
	}
	spec, err := h.server.Commands.Find(request)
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

func aclGenPass(c *proxy.Conn, args [][]byte) error {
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

func (h handlers) aclLog(c *proxy.Conn, args [][]byte) error {
	if len(args) == 3 && resp.Is(args[2], "reset") {
		h.server.ACL.Log.Clear()
		return ok(c, nil)
	}
	count, err := optionalNumber(args, 10)
	if err == nil {
		h.server.ACL.Log.Describe(c.Out, count)
	}
	return err
}
