"""Debian's WordPress on MariaDB and PHP's own server, with Tandem's plugin, all on loopback."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.service.servers import Process, free_port
from tests.service.static.conftest import installed

WORDPRESS = Path("/usr/share/wordpress")
PLUGIN = Path(__file__).parents[2] / "storefronts/woocommerce/tandem"
ADMIN, PASSWORD = "admin", "the-password-in-tests"

CONFIG = """<?php
define('DB_HOST', 'localhost:{folder}/db.sock');
define('DB_NAME', 'shop');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('WP_HOME', '{url}');
define('WP_SITEURL', '{url}');
define('WP_HTTP_BLOCK_EXTERNAL', true);  // all but the site's own host
define('DISABLE_WP_CRON', true);
define('WP_DEBUG', true);
define('WP_DEBUG_DISPLAY', false);
define('WP_DEBUG_LOG', '{folder}/debug.log');
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""
INSTALL = """<?php
define('WP_INSTALLING', true);
function wp_new_blog_notification() {{}}
(new mysqli('localhost', 'root', '', '', 0, '{folder}/db.sock'))->query('CREATE DATABASE shop');
require ABSPATH . 'wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';
add_filter('pre_http_request', fn () => new WP_Error('offline'));  // it would probe its own site
wp_install('Shop', '{admin}', 'admin@shop.example', false, '', '{password}');
update_option('show_avatars', false);
exit(is_wp_error(activate_plugin('tandem/tandem.php')) ? 1 : 0);
"""


class MariaDb(Process):
    def __init__(self, folder):
        (folder / "db").mkdir()
        self.socket = folder / "db.sock"
        self.command = [installed("mariadbd", "/usr/sbin/mariadbd"), "--no-defaults"]
        self.command += [f"--datadir={folder}/db", f"--socket={self.socket}", "--skip-networking"]
        self.command += ["--skip-grant-tables", "--skip-innodb", "--default-storage-engine=MyISAM"]
        self.command += ["--user=root"] if os.geteuid() == 0 else []

    def answers(self):
        return "ready for connections" in self.log


class Site(Process):
    def __init__(self, php, root, port):
        self.url = f"http://127.0.0.1:{port}"
        self.command = [*php, "-S", f"127.0.0.1:{port}", "-t", root]

    def answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/readme.html", trust_env=False)


@contextmanager
def running_wordpress(folder, products):
    if not WORDPRESS.is_dir():
        pytest.skip("Debian's wordpress package is not installed")
    root, port = folder / "site", free_port()
    for name in ("plugins", "mu-plugins", "themes"):
        (root / "wp-content" / name).mkdir(parents=True)
    for file in WORDPRESS.iterdir():
        if file.name not in ("wp-config.php", "wp-content"):
            (root / file.name).symlink_to(file)
    (root / "wp-content/plugins/tandem").symlink_to(PLUGIN)
    stand_in = Path(__file__).with_name("woocommerce_stand_in.php")
    (root / "wp-content/mu-plugins/woocommerce.php").symlink_to(stand_in)
    (root / "wp-content/products.json").write_text(json.dumps(products))
    (root / "wp-config.php").write_text(
        CONFIG.format(folder=folder, url=f"http://127.0.0.1:{port}")
    )
    # WordPress would follow the links, and read Debian's own configuration.
    (folder / "first.php").write_text(f"<?php define('ABSPATH', '{root}/');")
    (folder / "install.php").write_text(
        INSTALL.format(folder=folder, admin=ADMIN, password=PASSWORD)
    )
    php = [
        installed("php"),
        "-d",
        f"auto_prepend_file={folder}/first.php",
    ]
    with MariaDb(folder):
        subprocess.run([*php, folder / "install.php"], check=True)
        with Site(php, root, port) as site:
            site.debug_log = folder / "debug.log"
            yield site
