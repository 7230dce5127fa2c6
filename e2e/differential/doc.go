// Package differential tests Tiercel against real Redis: it sends both the same
// random requests and compares the replies byte for byte, then the keyspaces.
// It uses one connection, so it does not test races, blocking or pub/sub.
//
//	go test ./e2e/differential -run 'Tiercel/hashes' -seed 7   # replay a failure
//	go test ./e2e/differential -for 1m                         # search with fresh seeds
//
// # Adding a family
//
// A family is one file, family_NAME_test.go, that registers templates, one to a
// line. Spaces separate arguments, and parts that touch make one argument.
//
//	HSET "a b\x00"     text, plain or quoted as in Go; quote ()[]{}<>|$#^;"
//	<-5..5>            an integer in the range
//	$name              one of the family's variables, or of sharedVariables
//	$name1             the same choice wherever the line says $name1
//	(a|3:b c)          a choice, in which "3:" is a weight
//	[a|b]              a choice that is left out half the time
//	x{2} (x y){1,3}    repeated as separate arguments; <i> counts from 0
//	#(x y){1,3}        the same, with the number of repeats in front
//	x^{60,70}          repeated within one argument
//	A ; B              several requests, which stay together; PAUSE lets 1 ms lifetimes end
//	A => unordered     compare the reply in one of the ways named in comparisons
//
// A line may open with a weight ("5:", where the default is 1), the least Redis
// version that can judge it ("@8.4") and "!", in that order. A line that makes
// one request is sometimes sent with a damaged argument, unless it has "!" or
// "=>" or its command may block.
//
// $key is usually one of the family's keys and sometimes another family's, which
// gives wrong types. Replies that are unordered, random or depend on the time
// are listed in rules_test.go. A write must leave both servers with the same
// data: follow a random one, such as SPOP, with a DEL on its line.
package differential
