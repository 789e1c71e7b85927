SERVERS := target/servers/redis/bin/redis-server target/servers/valkey/bin/redis-server

.PHONY: servers

servers: $(SERVERS)

target/servers/%/bin/redis-server:
	micromamba create -y -q -p $(CURDIR)/target/servers/$* -c conda-forge $*-server
