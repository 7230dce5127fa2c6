// Package scripts holds the recipes: locks, rate limiters, a flash sale and ids, as one Redis function
// library. The engine has it built in, and FUNCTION LOAD takes it on Redis 7 or later and on Valkey.
package scripts

import _ "embed" // for Library

// Name is the library's name.
const Name = "tiercel"

// Prefix starts the name of each of its functions.
const Prefix = Name + "_"

// Library is its source.
//
//go:embed tiercel.lua
var Library string
