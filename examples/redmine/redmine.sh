#!/bin/bash
# A private Redmine for profiling, on Debian 12, as root. See README.md.
set -euo pipefail

die() { echo "redmine.sh: $*" >&2; exit 2; }
usage="usage: $0 setup | start [PLANT,...] | plant PLANT,... | load [SECONDS [CLIENTS [PAGE,...]]] | truth | pid | stop"
here=$(cd "$(dirname "$0")" && pwd)
export PORT=${PORT:-9300} RAILS_ENV=production LC_ALL=C.UTF-8
[[ $PORT =~ ^[1-9][0-9]{3,4}$ && $PORT -le 65532 ]] || die "PORT must be from 1000 to 65532"
dir=$(realpath -m "${REDMINE_DIR:-${TMPDIR:-/tmp}/rbperf-redmine-$PORT}")
((EUID == 0)) || die "this needs root; rerun with sudo"
[[ ! -e $dir || -O $dir ]] || die "$dir belongs to another user"
export REDMINE_DIR=$dir CRM_PORT=$((PORT + 1)) PG_PORT=$((PORT + 2)) REDIS_PORT=$((PORT + 3))
pg_bin=$dir/pkg/usr/lib/postgresql/15/bin
as_nobody=(setpriv --reuid nobody --regid nogroup --clear-groups) # PostgreSQL refuses to run as root

# A PID file also holds the start time, so that a reused PID is never signalled. A zombie has none.
born() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'; }
pid_of() { cut -d ' ' -f 1 "$dir/run/$1.pid"; }
alive() {
  local pid at
  [[ -s $dir/run/$1.pid ]] && read -r pid at <"$dir/run/$1.pid" && [[ -n $at && $(born "$pid") == "$at" ]]
}
listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

launch() { # NAME PORT COMMAND...
  local name=$1 port=$2
  shift 2
  alive "$name" && return
  ! listening "$port" || die "port $port is in use; choose another PORT"
  setsid "$@" >"$dir/run/$name.log" 2>&1 </dev/null &
  echo "$! $(born $!)" >"$dir/run/$name.pid"
  for _ in {1..900}; do
    listening "$port" && return
    alive "$name" || break
    sleep 0.2
  done
  die "$name did not start; see $dir/run/$name.log"
}

halt() { # NAME SIGNAL
  if alive "$1"; then
    kill "-$2" "$(pid_of "$1")"
    for _ in {1..150}; do
      alive "$1" || break
      sleep 0.2
    done
    ! alive "$1" || kill -KILL "$(pid_of "$1")"
  fi
  rm -f "$dir/run/$1.pid"
}

stop() { halt puma TERM; halt crm TERM; halt redis TERM; halt postgres INT; }

start_postgres() {
  launch postgres "$PG_PORT" "${as_nobody[@]}" "$pg_bin/postgres" -D "$dir/pg" -p "$PG_PORT" -h 127.0.0.1 -k '' \
    -c fsync=off -c jit=off -c autovacuum=off
  for _ in {1..300}; do grep -q ready "$dir/pg/postmaster.pid" && return; sleep 0.2; done
  die "postgres is not ready; see $dir/run/postgres.log"
}

needs() { # PACKAGE PATTERN
  apt-cache show --no-all-versions "$1" | sed -n 's/^Depends: //p' | tr , '\n' | awk '{ print $1 }' | grep -E "$2"
}

# Installing redmine, postgresql-15 or redis-server would configure a system service. So only their libraries are
# installed. setup unpacks the first two, and redis-tools has the Redis binary.
install_libraries() {
  local libraries
  grep -qx VERSION_CODENAME=bookworm /etc/os-release || die "this needs Debian 12, for its Redmine 5.0 and PostgreSQL 15"
  apt-get update -qq
  mapfile -t libraries < <(needs redmine '^ruby-' && needs postgresql-15 '^(lib|zlib)')
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-upgrade \
    ruby puma ruby-pg ruby-redis redis-tools tzdata "${libraries[@]}"
}

secret() { ruby -rsecurerandom -e 'puts SecureRandom.hex(32)'; }

setup() {
  [[ ! -e $dir/ready ]] || { echo "$dir is already set up"; return; }
  [[ -z $(ls -A "$dir" 2>/dev/null) ]] || die "$dir is not empty; remove it or set REDMINE_DIR"
  install_libraries
  mkdir -p "$dir"/{pkg,pg,run} && chmod 755 "$dir" "$dir/pkg" && chown nobody "$dir/pg" && cd "$dir/pkg"
  "${as_nobody[@]}" test -w "$dir/pg" || die "the user nobody cannot reach $dir; set REDMINE_DIR"
  trap stop EXIT
  apt-get download -qq -o APT::Sandbox::User=root redmine postgresql-15
  for deb in *.deb; do dpkg -x "$deb" . && rm "$deb"; done
  ln -s /usr/bin/redis-check-rdb redis-server # one binary, which goes by its name

  mv usr/share/redmine "$dir/app" && cd "$dir/app"
  rm -f Gemfile.lock instances config/database.yml # links to system directories
  mkdir -p plugins/acme instances/default/{config,files,log,public,tmp} && chmod 700 instances
  sed -i "s|^Dir\[.*database.yml'\]|Dir[File.join(__dir__, 'config/database.yml')]|" Gemfile
  printf 'gem "%s"\n' puma redis >Gemfile.local
  secret >instances/default/config/secret_key.txt
  password=$(secret)
  cat >instances/default/config/database.yml <<YAML
production:
  adapter: postgresql
  host: 127.0.0.1
  port: <%= ENV.fetch("PG_PORT") %>
  database: postgres
  username: postgres
  password: "$password"
  pool: <%= ENV.fetch("POOL", 16) %>
  checkout_timeout: 60
YAML
  ln -s ../instances/default/config/database.yml config/database.yml
  bundle install --local --quiet >"$dir/run/setup.log" 2>&1 || die "bundle failed; see $dir/run/setup.log"

  # The second pipe belongs to nobody, who could not open the first as /dev/stdin.
  echo "$password" | "${as_nobody[@]}" sh -c 'cat | "$@"' sh "$pg_bin/initdb" -D "$dir/pg" -U postgres -E UTF8 \
    --no-sync -A scram-sha-256 --pwfile /dev/stdin >>"$dir/run/setup.log"
  start_postgres
  bundle exec ruby -r ./config/environment "$here/seed.rb"
  touch "$dir/ready"
}

# The plugin reads the file in each request, so it is replaced in one step.
plant() {
  local word='(none|nplus1|slowsql|http|redis|leak)'
  [[ $1 =~ ^$word(,$word)*$ ]] || die "unknown plant in '$1'; choose from $word"
  echo "$1" >"$dir/run/plants.new"
  mv "$dir/run/plants.new" "$dir/run/plants"
}

start() {
  export POOL=${POOL:-16}
  local plants=${1:-none} threads=${THREADS:-5}
  [[ $POOL =~ ^[1-9][0-9]?$ && $threads =~ ^[1-9][0-9]?$ ]] || die "POOL and THREADS must be from 1 to 99"
  [[ -e $dir/ready ]] || die "no instance in $dir; run setup first"
  plant "$plants"
  cd "$dir/app"
  trap stop EXIT
  halt puma TERM
  cp "$here"/plugin/*.rb plugins/acme/
  start_postgres
  launch redis "$REDIS_PORT" "$dir/pkg/redis-server" --bind 127.0.0.1 --port "$REDIS_PORT" --save '' --dir "$dir/run"
  launch crm "$CRM_PORT" ruby "$here/crm.rb"
  launch puma "$PORT" bundle exec puma -C - -e production -w 0 -t "$threads:$threads" -b "tcp://127.0.0.1:$PORT"
  ruby "$here/load.rb" 0 1 show,index >"$dir/run/warm-up.log" || die "warm-up failed; see $dir/run/warm-up.log"
  trap - EXIT
  echo "Puma is PID $(pid_of puma) on 127.0.0.1:$PORT with $plants, THREADS=$threads, POOL=$POOL"
}

case ${1:-} in
  setup) setup ;;
  stop) stop ;;
  start) start "${2:-}" ;;
  plant)
    alive puma || die "Puma is not running; run start first"
    plant "${2:-}"
    ;;
  pid)
    alive puma || die "Puma is not running; run start first"
    pid_of puma
    ;;
  load)
    alive puma || die "Puma is not running; run start first"
    : >"$dir/run/truth.log"
    ruby "$here/load.rb" "${2:-10}" "${3:-1}" "${4:-show,show,show,index}"
    ;;
  truth) ruby "$here/truth.rb" "$dir/run/truth.log" ;;
  *) die "$usage" ;;
esac
