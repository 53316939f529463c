import Config

config :shop, Shop.Text, timeout: 60_000
config :shop, Shop.Till, timeout: 60_000, max_backoff: 20
