<?php
/**
 * Stands in for WooCommerce inside a real WordPress: the functions and hooks that Tandem's plugin
 * uses, and bare pages at /?page=product&id=N, /?page=cart and so on. The shop has one cart.
 */

class Stand_In_Product
{
    public function __construct(private int $id, private array $fields) {}
    public function get_id() { return $this->id; }
    public function get_status() { return $this->fields['status'] ?? 'publish'; }
    public function get_permalink() { return home_url("/?page=product&id=$this->id"); }

    public function get_sku($context = 'view')
    {
        $parent = $context === 'view' ? wc_get_product($this->fields['parent'] ?? 0) : null;
        return $this->fields['sku'] ?: ($parent ? $parent->get_sku() : '');
    }
}

class Stand_In_Cart
{
    public function get_cart_item($key) { return $this->get_cart()[$key] ?? []; }

    public function get_cart()
    {
        $with_product = fn ($line) => $line + ['data' => wc_get_product($line['variation_id'] ?: $line['product_id'])];
        return array_map($with_product, get_option('cart', []));
    }
}

class Stand_In_Order
{
    public array $meta_data = [];
    public function update_meta_data($key, $value) { $this->meta_data[] = compact('key', 'value'); }
}

function products() { return json_decode(file_get_contents(WP_CONTENT_DIR . '/products.json'), true); }
function wc_get_product($id) { return isset(products()[$id]) ? new Stand_In_Product($id, products()[$id]) : false; }
function wc_get_product_id_by_sku($sku) { return array_key_first(wp_list_filter(products(), ['sku' => $sku])) ?? 0; }
function is_product() { return ($_GET['page'] ?? '') === 'product'; }
function is_cart() { return ($_GET['page'] ?? '') === 'cart'; }
function WC() { return (object) ['cart' => new Stand_In_Cart()]; }

add_action('init', fn () => do_action('woocommerce_init'), 0);
add_filter('pre_option_woocommerce_currency', fn () => 'EUR');
add_filter('request', fn () => []);
add_action('wp', function () {
    $GLOBALS['wp_query']->queried_object = (object) [];
    $GLOBALS['wp_query']->queried_object_id = (int) ($_GET['id'] ?? 0);
});

add_action('template_redirect', function () {
    [$id, $cart] = [(int) ($_GET['id'] ?? 0), get_option('cart', [])];
    switch ($_GET['page'] ?? 'home') {
        case 'add':
            $parent = products()[$id]['parent'] ?? 0;
            $line = ['product_id' => $parent ?: $id, 'variation_id' => $parent ? $id : 0];
            update_option('cart', $cart + ["key$id" => $line]);
            do_action('woocommerce_add_to_cart', "key$id", $line['product_id'], 1, $line['variation_id'], [], []);
            exit('added');
        case 'remove':
            do_action('woocommerce_remove_cart_item', "key$id", WC()->cart);
            update_option('cart', array_diff_key($cart, ["key$id" => 1]));
            exit('removed');
        case 'checkout':
            do_action($_GET['hook'], $order = new Stand_In_Order(), []);
            delete_option('cart');
            wp_send_json($order->meta_data);
    }
    echo '<!doctype html><meta charset="utf-8">';
    wp_head();
    if (is_product()) {
        do_action('woocommerce_after_single_product_summary');
    } elseif (is_cart()) {
        do_action('woocommerce_after_cart');
    } else {
        echo do_shortcode('[tandem placement="recently-viewed" title="Seen & liked" k="2"]');
    }
    wp_footer();
    exit;
}, 99);
