<?php
/** The lists on the shop's pages, and the script that fills them. */

namespace Tandem;

defined('ABSPATH') || exit;

/** As in WooCommerce's export. Without 'edit', a variation that has no SKU gives its parent's. */
function item_id($product): string
{
    $sku = (string) $product->get_sku('edit');
    return $sku === '' ? (string) $product->get_id() : $sku;
}

/** The shortcode, as in [tandem placement="home" title="Picked for you" k="8"]. */
function list_html($attributes): string
{
    $list = shortcode_atts(['placement' => 'home', 'title' => '', 'k' => 4], $attributes, 'tandem');
    return sprintf(
        '<section data-tandem-placement="%s" data-k="%d" style="clear: both" hidden>%s</section>',
        esc_attr($list['placement']),
        max(1, (int) $list['k']),
        $list['title'] === '' ? '' : '<h2>' . esc_html($list['title']) . '</h2>'
    );
}

function show_product_lists(): void
{
    if (setting('automatic')) {
        echo list_html(['placement' => 'complements', 'title' => __('Goes well with', 'tandem')]);
        echo list_html(['placement' => 'similar', 'title' => __('You may also like', 'tandem')]);
    }
}

function show_cart_list(): void
{
    if (setting('automatic')) {
        echo list_html(['placement' => 'cart', 'title' => __('Goes with your cart', 'tandem')]);
    }
}

function load_script(): void
{
    $product = is_product() ? wc_get_product(get_queried_object_id()) : null;
    $page = [
        'url' => setting('url'),
        'home' => home_url('/'),
        'currency' => get_option('woocommerce_currency'),
        'product' => $product ? item_id($product) : null,
        // A page cache leaves out the cart's page, and every page of someone who is signed in.
        'cart' => is_cart() ? cart_ids() : null,
        'token' => token(),
        'merged' => did_action('tandem_merged') > 0,
    ];
    wp_enqueue_script('tandem', plugins_url('storefront.js', __FILE__), [], '0.1.0', true);
    wp_add_inline_script('tandem', 'var tandemPage = ' . wp_json_encode($page, JSON_HEX_TAG), 'before');
    wp_register_style('tandem', false);
    wp_enqueue_style('tandem');
    wp_add_inline_style('tandem', '[data-tandem-placement][hidden] { display: none !important }');
}

function cart_ids(): array
{
    return array_values(array_map(fn (array $line) => item_id($line['data']), WC()->cart->get_cart()));
}

/** WooCommerce's export has no addresses, so a card may link to /?tandem_product=ID. */
function redirect_to_product(): void
{
    $id = wp_unslash($_GET['tandem_product'] ?? null);
    if (!is_string($id)) {
        return;
    }
    $number = wc_get_product_id_by_sku($id) ?: (preg_match('/^(?:id:)?(\d+)$/', $id, $m) ? (int) $m[1] : 0);
    $product = $number ? wc_get_product($number) : null;
    $is_public = $product && $product->get_status() === 'publish';
    wp_safe_redirect($is_public ? $product->get_permalink() : home_url('/'));
    exit;
}
