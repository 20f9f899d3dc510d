# The quick loop: format, clippy and unit tests
quick: fmt clippy unit

# Every check, as CI runs it
all:
    scripts/test

# Format the Rust code, and the web page once `just web` has installed Prettier
fmt:
    cargo fmt
    [ ! -d node_modules ] || npm run --silent format

# Lint the code and every test
clippy:
    cargo clippy --all-targets -- -D warnings
    cargo clippy --test e2e -- -D warnings

# Unit tests
unit *names:
    cargo test --lib -- {{ names }}

# The unit tests that need PostgreSQL
unit-postgres *names:
    scripts/tools >/dev/null
    cargo test --lib -- --ignored {{ names }}

# The binary against the simulator
cli *names:
    cargo test --test cli -- {{ names }}

# The binary against real servers
e2e *names:
    scripts/tools >/dev/null
    cargo test --test e2e -- {{ names }}

# Check that all that the last release promised is still there
golden:
    cargo test --test golden

# Record the golden files from a release; see docs/releasing.md
record-golden folder:
    FLEETWATCH_TEST_RECORD={{ absolute_path(folder) }} cargo test --test golden

# Have a release write new fixtures; see docs/releasing.md
record-fixtures folder:
    scripts/tools >/dev/null
    FLEETWATCH_TEST_RECORD={{ absolute_path(folder) }} cargo test --test e2e fixtures::record

# Check the web page's source against the API's types
web:
    scripts/check-web

# Check the dependencies' licences, bans and sources
deny:
    PATH=$(scripts/tools) && cargo deny --locked check licenses bans sources

# Install the crate as users do, and run it
install-test:
    scripts/test-install

# Make the files of a release; see docs/releasing.md
release *flags:
    PATH=$(scripts/tools release) && scripts/release {{ flags }}

# Run the daemon on a simulated fleet
demo *flags:
    cargo run -- demo {{ flags }}

# Run a benchmark: fleet or soak
bench name *arguments:
    cargo bench --bench {{ name }} -- {{ arguments }}
