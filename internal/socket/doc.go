// Package socket reads and writes descriptors that never block, as cheaply as the system allows.
package socket

// mostPieces is how many buffers the system takes in one call.
const mostPieces = 1024
