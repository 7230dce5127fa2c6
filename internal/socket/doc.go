// Package socket reads and writes descriptors that never block, as cheaply as the system allows.
package socket
