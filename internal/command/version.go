package command

// RedisVersion is the Redis whose commands and replies Tiercel has.
const RedisVersion = "7.4.0"
