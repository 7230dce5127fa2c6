package main

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"database/sql"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"
)

const (
	sessionIdle     = 30 * time.Minute
	loginsPerMinute = 5
	duplicateEntry  = 1062 // MySQL's error number
)

var errLogin = refusal{http.StatusUnauthorized, "wrong name or password"}

func (s *service) register(r *http.Request) (any, error) {
	name, password, salt := r.PostFormValue("name"), r.PostFormValue("password"), rand.Text()
	if name == "" || len(name) > 50 || !utf8.ValidString(name) || len(password) < 8 {
		return nil, refusal{http.StatusBadRequest, "give a name of up to 50 bytes and a password of at least 8"}
	}
	hash, err := pbkdf2.Key(sha256.New, password, []byte(salt), s.passwordRounds, sha256.Size)
	if err != nil {
		return nil, err
	}
	inserted, err := s.db.ExecContext(r.Context(), "INSERT INTO user VALUES (NULL, ?, ?, ?, ?)", name, salt, s.passwordRounds, hash)
	if errors.Is(err, &mysql.MySQLError{Number: duplicateEntry}) {
		return nil, refusal{http.StatusConflict, "that name is taken"}
	} else if err != nil {
		return nil, err
	}
	id, _ := inserted.LastInsertId() // MySQL's driver never fails here
	return map[string]int64{"id": id}, s.readMyWrites(r.Context())
}

func (s *service) logIn(r *http.Request) (any, error) {
	var (
		ctx        = r.Context()
		user       string
		salt, want []byte
		rounds     int
	)
	err := s.db.QueryRowContext(ctx, "SELECT id, password_salt, password_rounds, password_hash FROM user WHERE name = ?",
		r.PostFormValue("name")).Scan(&user, &salt, &rounds, &want)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, errLogin
	} else if err != nil {
		return nil, err
	}
	limit, err := s.cache.FCall(ctx, "tiercel_sliding_window", []string{"logins:" + user}, loginsPerMinute, time.Minute.Milliseconds()).Int64Slice()
	if err != nil {
		return nil, err
	}
	if admitted := limit[0] == 1; !admitted {
		return nil, refusal{http.StatusTooManyRequests, "too many logins"}
	}
	got, err := pbkdf2.Key(sha256.New, r.PostFormValue("password"), salt, rounds, sha256.Size)
	if err != nil || subtle.ConstantTimeCompare(got, want) != 1 {
		return nil, errLogin
	}
	token := rand.Text()
	return map[string]string{"token": token}, s.cache.Set(ctx, "session:"+token, user, sessionIdle).Err()
}

func (s *service) logOut(r *http.Request) (any, error) {
	return done, s.cache.Del(r.Context(), sessionKey(r)).Err()
}

func sessionKey(r *http.Request) string {
	return "session:" + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// loggedIn passes on the session's user id, and renews the session.
func (s *service) loggedIn(serve func(r *http.Request, user string) (any, error)) handler {
	return func(r *http.Request) (any, error) {
		user, err := s.cache.GetEx(r.Context(), sessionKey(r), sessionIdle).Result()
		if errors.Is(err, redis.Nil) {
			return nil, refusal{http.StatusUnauthorized, "log in first"}
		} else if err != nil {
			return nil, err
		}
		return serve(r, user)
	}
}
